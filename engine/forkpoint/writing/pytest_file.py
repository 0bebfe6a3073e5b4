"""A pytest file that pins what a step's nodes gave, and needs only the user's graph."""

import os
from pathlib import Path

from forkpoint.errors import ForkpointError
from forkpoint.graphs import schema
from forkpoint.graphs.loading import Recipe
from forkpoint.history import questions, state, status
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, tasks_of
from forkpoint.stores import layout
from forkpoint.travel.settings import Settings
from forkpoint.writing.literals import Literals, Unwritable, joined

_TEMPLATE = '''"""Fails when a node no longer gives what it gave in a recorded step.

To pin other behaviour, change `expected`. Message ids, call ids and usage do not count.
"""

import asyncio
import importlib
import sys
from pathlib import Path

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

{path}graph = importlib.import_module({module!r}).{expression}
{imports}

def comparable(value):
    if isinstance(value, BaseMessage):
        calls = [(call["name"], call["args"]) for call in getattr(value, "tool_calls", [])]
        return value.type, value.text, calls
    if isinstance(value, dict):
        return {{key: comparable(item) for key, item in value.items()}}
    if isinstance(value, (list, tuple)):
        return [comparable(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


async def output_of(owner, node, channels, answers=()):
    """Run one node of a graph from these channel values, and give what it writes to the state."""
    saver = InMemorySaver()
    runner = owner.copy({{"checkpointer": saver, "cache": None, "store": InMemoryStore()}})
    thread = {{"configurable": {{**{configurable}, "thread_id": "test", "checkpoint_ns": ""}}}}
    versions = dict.fromkeys(channels, saver.get_next_version(None, None))
    checkpoint = {{**empty_checkpoint(), "channel_values": channels, "channel_versions": versions}}
    start = saver.put(thread, checkpoint, {{"source": "update", "step": 0, "parents": {{}}}}, versions)
    await runner.ainvoke(None, thread, context={context}, interrupt_after=[node])
    for answer in answers:
        resume = Command(resume={{runner.get_state(thread).interrupts[0].id: answer}})
        await runner.ainvoke(resume, thread, context={context}, interrupt_after=[node])
    writes = saver.get_tuple(start).pending_writes
    return [(name, value) for _, name, value in writes if ":" not in name and not name.startswith({hidden!r})]
'''
_HIDDEN = ("__pregel", "__interrupt", "__resume", "__no_writes", "__return")


def _case(point: Point, task: Task, literals: Literals, number: int) -> str:
    values = state.keyed(point)
    names = {layout.state_key(name): name for name in (point.graph.channels if point.graph else ())}
    channels = {names[key]: value for key, value in values.items()}
    if task.send:
        channels[layout.TASKS] = [task.send]
    elif point.graph and layout.START in point.graph.nodes[task.node].triggers:
        channels[layout.START] = point.checkpoint["channel_values"][layout.START]
    else:
        is_deferred = point.graph and schema.is_deferred(point.graph.channels[layout.trigger(task.node)])
        channels[layout.trigger(task.node)] = [None, True] if is_deferred else None
    expected = [(w.channel, point.codec.packed(w.blob)) for w in task.output if layout.is_state(w.channel)]
    owner = "graph" + "".join(f".nodes[{node!r}].subgraphs[0]" for node in point.path)
    answers = questions.answers_of(point, task)
    call = joined(
        "output_of(", [owner, repr(task.node), "channels", *[literals.write(answers)] * bool(answers)], ")"
    )
    name = "".join(
        character if character.isalnum() and character.isascii() else "_" for character in task.node
    )
    body = [
        f"channels = {literals.write(channels)}",
        f"expected = {literals.write(expected)}",
        f"output = asyncio.run({call})",
        "assert comparable(output) == comparable(expected)",
    ]
    return f"\n\ndef test_{name}_{number}():\n" + "".join(
        "    " + line.replace("\n", "\n    ") + "\n" for line in body
    )


def pytest_file(point: Point, recipe: Recipe | None, settings: Settings, folder: Path) -> str:
    """`folder` is where the file will lie."""
    start = point.parent if point.ledger.kind(point.entry) == "loop" else None
    ran = [t for t in (tasks_of(start) if start else ()) if t.finished and t.node != layout.START]
    if start is None or not (ran := [task for task in ran if task.path not in status.held(start)[0]]):
        raise ForkpointError("No node's recorded output made this step. Select a step that a node ran.")
    if recipe is None or start.graph is None:
        raise ForkpointError(
            "A test must import the graph. Open it as agent.py:graph, with the graph in a variable."
        )
    literals, stored = Literals(point.codec), settings.storable()
    try:
        cases = [_case(start, task, literals, number) for number, task in enumerate(ran[:20], 1)]
    except Unwritable as reason:
        raise ForkpointError(f"This step cannot be written as a test: {reason}.") from None
    relative = recipe.folder and Path(os.path.relpath(recipe.folder, folder)).as_posix()
    imports = sorted(literals.imports - {"from langgraph.types import Command"})
    return _TEMPLATE.format(
        path=f"sys.path.insert(0, str(Path(__file__).parent / {relative!r}))\n" if relative else "",
        module=recipe.module,
        expression=recipe.expression,
        imports="".join(f"\n{line}  # noqa: E402" for line in imports) + "\n" * bool(imports),
        configurable=literals.write(stored.get("configurable", {})),
        context=literals.write(
            stored.get(
                "context",
                {} if start.history.program and start.history.program.graph.context_schema else None,
            )
        ),
        hidden=_HIDDEN,
    ).replace(
        "import sys\nfrom pathlib import Path\n", "import sys\nfrom pathlib import Path\n" * bool(relative), 1
    ) + "".join(cases)
