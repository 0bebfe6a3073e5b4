"""What LangGraph knows of a task that it is about to run, in plain terms."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph._internal import _constants as names
from langgraph._internal._config import patch_configurable
from langgraph._internal._runnable import RunnableSeq
from langgraph.pregel._algo import task_path_str
from langgraph.runtime import Runtime
from langgraph.types import PregelExecutableTask

from forkpoint.pregel import layout

_TELLS_ATTEMPTS = hasattr(Runtime, "execution_info")
_ATTEMPT = "__forkpoint_attempt"


class _OnAThread(Runnable[Any, Any]):
    """`Runnable.ainvoke` calls `invoke` on a thread, so the node's own async side is never used."""

    def __init__(self, body: Runnable[Any, Any]) -> None:
        self._body = body

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._body.invoke(input, config, **kwargs)


class _Giving(Runnable[Any, Any]):
    def __init__(self, output: Any, writes: Sequence[tuple[str, Any]] = ()) -> None:
        self._output, self._writes = output, writes

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        (config or {})["configurable"][names.CONFIG_KEY_SEND](self._writes)
        return self._output


class _CountingAttempts(Runnable[Any, Any]):
    """For a LangGraph that does not tell a node which try it is at."""

    def __init__(self, body: Runnable[Any, Any]) -> None:
        self._body, self._attempts = body, itertools.count(1)

    def _numbered(self, config: RunnableConfig | None) -> RunnableConfig:
        return patch_configurable(config, {_ATTEMPT: next(self._attempts)})

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._body.invoke(input, self._numbered(config), **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._body.ainvoke(input, self._numbered(config), **kwargs)


class LiveTask:
    def __init__(self, task: PregelExecutableTask) -> None:
        self.raw, self.id, self.node, self.input, self.writes = (
            task,
            task.id,
            task.name,
            task.input,
            task.writes,
        )
        self._place = task.config["configurable"]
        self.body = first_step(task.proc)
        """The node's own runnable, or the first step of its chain."""
        self.path = task_path_str(task.path)
        self.is_call = bool(layout.call_of(self.path))
        """It is a `@task` that a node called."""

    @property
    def ns(self) -> str:
        return str(self._place[names.CONFIG_KEY_CHECKPOINT_NS])

    @property
    def checkpoint(self) -> tuple[str, str]:
        """The namespace and id of the checkpoint that it runs from."""
        return layout.enclosing({"parents": self._place.get(names.CONFIG_KEY_CHECKPOINT_MAP)}) or ("", "")

    def is_saved_by(self, saver: object, thread: str) -> bool:
        return self._place.get(names.CONFIG_KEY_CHECKPOINTER) is saver and self._place["thread_id"] == thread

    @property
    def agent_name(self) -> str | None:
        name: str | None = self.raw.config.get("metadata", {}).get(layout.AGENT_NAME)
        return name

    @property
    def context(self) -> Any:
        return getattr(self._place.get(names.CONFIG_KEY_RUNTIME), "context", None)

    @property
    def answers(self) -> list[Any]:
        """What its `interrupt()` calls will get."""
        pad = self._place[names.CONFIG_KEY_SCRATCHPAD]
        unaddressed = pad.get_null_resume(False)
        return [*pad.resume] if unaddressed is None else [*pad.resume, unaddressed]

    @property
    def steps(self) -> list[Runnable[Any, Any]]:
        """The node's own runnables, without the writers and routers that follow them."""
        steps = getattr(self.raw.proc, "steps", [self.raw.proc])
        return [step for step in steps if not any(step is writer for writer in self.raw.writers)]

    def to_run(self) -> PregelExecutableTask:
        """The task as it is handed back to LangGraph."""
        if _TELLS_ATTEMPTS:
            return self.raw
        return dataclasses.replace(self.raw, proc=_CountingAttempts(self.raw.proc))

    def is_only(self, runnable: object) -> bool:
        return self.body is runnable and len(self.steps) == 1

    def run_sync(self) -> None:
        self._replace(*map(_OnAThread, self.steps), *self.raw.writers)

    def give_output(self, output: Any) -> None:
        """The node does not run. Its edges and routers take this for what it returned."""
        self._replace(_Giving(output), *self.raw.writers)

    def give_writes(self, writes: Sequence[tuple[str, Any]]) -> None:
        """Neither the node nor its routers run."""
        self._replace(_Giving(None, writes))

    def _replace(self, *steps: Runnable[Any, Any]) -> None:
        self.raw = dataclasses.replace(self.raw, proc=RunnableSeq(*steps) if len(steps) > 1 else steps[0])


def first_step(runnable: Any) -> Any:
    return getattr(runnable, "steps", [runnable])[0]


def attempt(config: RunnableConfig) -> int:
    """Which try of its retry policy a node is at."""
    place = config.get("configurable", {})
    info = getattr(place.get(names.CONFIG_KEY_RUNTIME), "execution_info", None)
    return int(info.node_attempt if info else place.get(_ATTEMPT, 1))
