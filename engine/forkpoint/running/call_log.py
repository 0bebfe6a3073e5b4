"""Records the model and tool calls that a run makes."""

import itertools
import time
from collections.abc import Iterable, Iterator
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult
from langgraph.errors import GraphBubbleUp

from forkpoint.errors import ForkpointError
from forkpoint.history.ledger import Ledger
from forkpoint.history.tokens import tokens_of
from forkpoint.pregel import layout
from forkpoint.prompts.prompt import Prompt
from forkpoint.prompts.providers.formats import ProviderError
from forkpoint.prompts.storing import call_fields
from forkpoint.running import scope as scopes
from forkpoint.running.view import LineageView
from forkpoint.sources.rows import Event
from forkpoint.values.plain import plain
from forkpoint.values.secrets import masked_request, scrub
from forkpoint.workspace.redacting import redacted


class CallRecorder(BaseCallbackHandler):
    """Tools and plain text models are heard through LangChain's callbacks. Chat calls are handed in."""

    run_inline = True
    ignore_chain = True

    def __init__(self, ledger: Ledger, view: LineageView, secrets: list[str]) -> None:
        self._ledger, self._view, self._secrets = ledger, view, secrets
        self._open: dict[UUID, tuple[float, str, dict[str, Any]]] = {}
        self._asked: dict[str, Iterator[int]] = {}

    def next_order(self, scope: scopes.Scope) -> int:
        """The place of a model call that now begins among its task's. Records come in order of ending."""
        return next(self._asked.setdefault(scope.owner.task.id, itertools.count()))

    def record_model(
        self,
        scope: scopes.Scope,
        prompt: Prompt,
        reply: AIMessage | None,
        seconds: float,
        error: BaseException | None = None,
        *,
        base_url: str = "",
        order: int | None = None,
        keys: Iterable[str] = (),
    ) -> None:
        """A call that was made. `keys` are those that its client sent."""
        secrets = [*self._secrets, *keys]
        call = {name: self._frozen(value) for name, value in call_fields(prompt).items()}
        call |= {"kind": "model", "output": self._frozen(reply), **tokens_of(reply)._asdict()}
        call |= {"seconds": seconds, "base_url": base_url, "order": order}
        if error is not None:
            call["error"] = _text_of(error, secrets)
        self._store(scope.task.ns, scope.owner.task.id, call, secrets)

    def _store(self, task_ns: str, task_id: str, call: dict[str, Any], secrets: list[str]) -> None:
        heads, thread = self._view.heads, self._ledger.thread
        places = [task_ns.rsplit("|", cut)[0] for cut in range(1, task_ns.count("|") + 1)]
        inner = next((heads[thread, ns] for ns in (*places, "") if (thread, ns) in heads), "")
        call |= {"node": ":".join(layout.node_path(task_ns)), "inner_id": inner}
        blob = redacted(self._ledger.codec, call, secrets)
        event = Event(heads.get((thread, ""), ""), task_id, call["kind"], blob)
        self._ledger.workspace.record(thread, event)

    def _frozen(self, value: Any) -> Any:
        try:
            return self._ledger.codec.freeze(value)
        except ForkpointError:
            return plain(value)

    def _start(self, kind: str, name: Any, given: Any, parameters: Any, about: dict[str, Any]) -> None:
        task_ns = (about.get("metadata") or {}).get("langgraph_checkpoint_ns", "")
        # Frozen now, because the node may go on to change what it passed.
        call = {"kind": kind, "name": str(name), "input": self._frozen(given)}
        call["parameters"] = masked_request(plain(parameters))
        self._open[about["run_id"]] = time.perf_counter(), task_ns, call

    def _end(self, run_id: UUID, **outcome: Any) -> None:
        if opened := self._open.pop(run_id, None):
            began, task_ns, call = opened
            call |= {"seconds": time.perf_counter() - began, **outcome}
            self._store(task_ns, task_ns.rpartition(":")[2], call, self._secrets)

    def on_chat_model_start(self, serialized: dict[str, Any], messages: Any, **about: Any) -> None:
        """Without this method, LangChain would report a chat call to `on_llm_start`."""
        if scope := scopes.current():
            scope.run.check_not_stopped()

    def on_llm_start(self, serialized: dict[str, Any], prompts: list[str], **about: Any) -> None:
        if scope := scopes.current():
            scope.run.check_not_stopped()
        parameters = about.get("invocation_params") or {}
        name = (
            (about.get("metadata") or {}).get("ls_model_name")
            or parameters.get("model")
            or parameters.get("_type")
        )
        self._start("model", name or "model", prompts[0], parameters, about)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **about: Any) -> None:
        first = next((generation for batch in response.generations for generation in batch), None)
        reply = getattr(first, "message", None) or getattr(first, "text", None)
        self._end(run_id, output=self._frozen(reply), **tokens_of(reply)._asdict())

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **about: Any) -> None:
        self._start(
            "tool", (serialized or {}).get("name", "tool"), about.get("inputs") or input_str, None, about
        )

    def on_tool_end(self, output: Any, *, run_id: UUID, **about: Any) -> None:
        self._end(run_id, output=self._frozen(output))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **about: Any) -> None:
        self._end(run_id, error=_text_of(error, self._secrets))

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **about: Any) -> None:
        self.on_llm_error(error, run_id=run_id)


def _text_of(error: BaseException, secrets: list[str]) -> str:
    if isinstance(error, GraphBubbleUp):
        return "paused"
    return scrub(str(error) if isinstance(error, ProviderError) else repr(error), secrets)
