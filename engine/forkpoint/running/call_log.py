"""Records the model and tool calls that a run makes through LangChain."""

import time
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langgraph.errors import GraphBubbleUp

from forkpoint.errors import ForkpointError
from forkpoint.history.ledger import Ledger
from forkpoint.pregel import layout
from forkpoint.running import scope as scopes
from forkpoint.running.view import LineageView
from forkpoint.sources.rows import Event
from forkpoint.values.plain import plain
from forkpoint.values.secrets import scrub, without_secrets
from forkpoint.workspace.redacting import redacted


class CallRecorder(BaseCallbackHandler):
    run_inline = True
    ignore_chain = True

    def __init__(self, ledger: Ledger, view: LineageView, secrets: list[str]) -> None:
        self._ledger, self._view, self._secrets = ledger, view, secrets
        self._open: dict[UUID, tuple[float, str, str, dict[str, Any]]] = {}

    def _start(self, kind: str, name: Any, given: Any, parameters: Any, about: dict[str, Any]) -> None:
        task_ns = (about.get("metadata") or {}).get("langgraph_checkpoint_ns", "")
        heads, thread = self._view.heads, self._ledger.thread
        places = [task_ns.rsplit("|", cut)[0] for cut in range(1, task_ns.count("|") + 1)]
        inner = next((heads[thread, ns] for ns in (*places, "") if (thread, ns) in heads), "")
        call = {
            "kind": kind,
            "name": str(name),
            "node": ":".join(layout.node_path(task_ns)),
            "inner_id": inner,
        }
        # Frozen now, because the node may go on to change what it passed.
        call |= {"input": self._frozen(given), "parameters": without_secrets(plain(parameters))}
        self._open[about["run_id"]] = time.perf_counter(), heads.get((thread, ""), ""), task_ns, call

    def _frozen(self, value: Any) -> Any:
        try:
            return self._ledger.codec.freeze(value)
        except ForkpointError:
            return plain(value)

    def _end(self, run_id: UUID, **outcome: Any) -> None:
        if opened := self._open.pop(run_id, None):
            began, root_id, task_ns, call = opened
            call |= {"seconds": time.perf_counter() - began, **outcome}
            blob = redacted(self._ledger.codec, call, self._secrets)
            self._ledger.workspace.record(
                self._ledger.thread, Event(root_id, task_ns.rpartition(":")[2], call["kind"], blob)
            )

    def on_chat_model_start(self, serialized: dict[str, Any], messages: Any, **about: Any) -> None:
        if scope := scopes.current():
            scope.run.check_not_stopped()
        parameters = about.get("invocation_params") or {}
        name = (
            (about.get("metadata") or {}).get("ls_model_name")
            or parameters.get("model")
            or parameters.get("_type")
        )
        self._start("model", name or "model", messages[0], parameters, about)

    def on_llm_start(self, serialized: dict[str, Any], prompts: list[str], **about: Any) -> None:
        self.on_chat_model_start(serialized, prompts, **about)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **about: Any) -> None:
        first = next((generation for batch in response.generations for generation in batch), None)
        reply = getattr(first, "message", None) or getattr(first, "text", None)
        used = getattr(reply, "usage_metadata", None) or {}
        counts = {name: used.get(name) for name in ("input_tokens", "output_tokens")}
        self._end(run_id, output=self._frozen(reply), **counts)

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **about: Any) -> None:
        self._start(
            "tool", (serialized or {}).get("name", "tool"), about.get("inputs") or input_str, None, about
        )

    def on_tool_end(self, output: Any, *, run_id: UUID, **about: Any) -> None:
        self._end(run_id, output=self._frozen(output))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **about: Any) -> None:
        self._end(
            run_id, error="paused" if isinstance(error, GraphBubbleUp) else scrub(repr(error), self._secrets)
        )

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **about: Any) -> None:
        self.on_llm_error(error, run_id=run_id)
