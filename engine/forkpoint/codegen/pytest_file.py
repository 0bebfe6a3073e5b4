"""A pytest file that pins what a step's nodes gave, and needs only the user's graph."""

import itertools
from collections.abc import Collection
from pathlib import Path
from typing import Any

from forkpoint.codegen import harness
from forkpoint.codegen.literals import Literals, Unwritable, joined
from forkpoint.errors import ForkpointError
from forkpoint.graphs import schema
from forkpoint.graphs.loading import Recipe
from forkpoint.graphs.schema import untracked_keys
from forkpoint.history import questions, status
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, answers_of, tasks_of
from forkpoint.pregel import checkpoints, layout
from forkpoint.sources import file_paths
from forkpoint.travel.draft import Draft
from forkpoint.travel.settings import Settings

_TEMPLATE = '''"""Fails when a node no longer gives what it gave in a recorded step, or routes elsewhere.

To pin other behaviour, change `expected`. Message ids, call ids and usage do not count.
Models really run. The long-term store starts empty.
"""

import importlib
{harness_imports}

{path}graph = importlib.import_module({module!r}).{expression}
{imports}
# These tools run for real, or all with "*". A test that calls another is skipped.
ALLOWED = {allowed}
{settings}
{cases}

{harness}'''
_PATH = "sys.path.insert(0, str(Path(__file__).parent / {!r}))\n"
_MOST_CASES = 20


def _owner(point: Point) -> str:
    """An expression for the graph or subgraph that the snapshot belongs to."""
    expression = "graph"
    for outer, inner in itertools.pairwise(point.nesting):
        node, graph = inner.path[len(outer.path)], inner.graph
        if outer.graph is None or graph is None:
            raise Unwritable(f"the graph that `{':'.join(inner.path)}` runs cannot be found in the code")
        if outer.graph.nodes[node].bound is graph:
            expression += f".nodes[{node!r}].bound"
            continue
        name = harness.name_of(graph)
        found = [each is graph for each in harness.graphs_in(outer.graph, node, name)]
        if True not in found:
            raise Unwritable(f"a test cannot reach the graph that `{':'.join(inner.path)}` runs")
        expression = f"graphs_in({expression}, {node!r}, {name!r})[{found.index(True)}]"
    return expression


def _channels(point: Point, task: Task) -> dict[str, Any]:
    """The state, private keys included, with only this task pending."""
    draft = Draft(point)
    channels = draft.state()
    if task.send:
        if type(task.send.arg) is str and task.send.arg == layout.UNKNOWN:
            raise Unwritable("the server does not give out the argument of its Send")
        channels[layout.TASKS] = [task.send]
    elif layout.START in draft.graph.nodes[task.node].triggers:
        channels[layout.START] = draft.values[layout.START]
    else:
        trigger = layout.trigger(task.node)
        channels[trigger] = [None, True] if schema.is_deferred(draft.graph.channels[trigger]) else None
    return channels


def _knows_routes(start: Point, end: Point) -> bool:
    """Old LangGraph versions wrote them in other ways, and an Agent Server gives out none."""
    routes = [w for w in start.writes if w.channel == layout.TASKS or layout.target(w.channel)]
    return checkpoints.format_of(start.checkpoint) >= 4 and (bool(routes) or not tasks_of(end))


def _refuse_lost_answers(start: Point) -> None:
    """A test gives the answers in turn, and only a node's own have a known order."""
    own = {task.id for task in tasks_of(start)}
    for asking in questions.askings(start):
        if asking.task.id not in own or asking.position is None:
            raise Unwritable("a subgraph or @task inside it asked a question")
        if asking.task.finished and asking.position >= len(answers_of(start, asking.task)):
            # SqliteSaver does not replace a task's earlier answers when the task finishes.
            raise Unwritable("the source did not keep its last answer. Answer it here, and save that step")


def _assertion(start: Point, expected: dict[str, Any]) -> str:
    keys = untracked_keys(start.graph) if start.graph and expected["sends"] else []
    sides = [f"comparable({side})" for side in ("output", "expected")]
    return "assert " + " == ".join(f"without({keys!r}, {side})" if keys else side for side in sides)


def _case(start: Point, end: Point, task: Task, literals: Literals, number: int) -> str:
    expected = harness.outcome([(write.channel, start.codec.packed(write.blob)) for write in task.output])
    answers = answers_of(start, task)
    arguments = [_owner(start), repr(task.node), "channels", *([literals.write(answers)] if answers else [])]
    call = joined("run_node(", [*arguments, "settings=SETTINGS", "allowed=ALLOWED"], ")")
    pinned: Any = expected
    if not _knows_routes(start, end):
        pinned, call = expected["update"], f"{call}['update']"
    name = "".join(each if each.isalnum() and each.isascii() else "_" for each in task.node)
    body = [
        f"channels = {literals.write(_channels(start, task))}",
        f"expected = {literals.write(pinned)}",
        f"output = {call}",
        _assertion(start, expected),
    ]
    return f"\n\ndef test_{name}_{number}():\n" + "".join(
        "    " + line.replace("\n", "\n    ") + "\n" for line in body
    )


def _settings(point: Point, settings: Settings, literals: Literals) -> str:
    stored, root = settings.storable(), point.nesting[0].graph
    parts = {
        "config": literals.write(Settings.from_stored(stored).config(point.ledger.thread)),
        "context": literals.write(stored.get("context", {} if root and root.context_schema else None)),
        "context_schema": "graph.context_schema",
        "store": "graph.store",
    }
    code = "SETTINGS = " + joined("{", [f"{name!r}: {text}" for name, text in parts.items()], "}")
    if left_out := stored.get("left_out"):
        return f"# Add these secrets or objects if the node needs them: {left_out!r}\n{code}"
    return code


def pytest_file(
    point: Point, recipe: Recipe | None, settings: Settings, folder: Path, allow: Collection[str] = ()
) -> str:
    """`folder` is where the file will lie. `allow` names the tools that the test may really run."""
    start = point.parent if point.ledger.kind(point.entry) == "loop" else None
    ran = [t for t in (tasks_of(start) if start else ()) if t.finished and t.node != layout.START]
    if start is None or not (ran := [task for task in ran if task.path not in status.held(start)[0]]):
        raise ForkpointError("No node's recorded output made this step. Select a step that a node ran.")
    if recipe is None:
        raise ForkpointError(
            "A test must import the graph. Open it as agent.py:graph, with the graph in a variable."
        )
    if missing := status.missing_nodes(start):
        raise ForkpointError(f"The graph no longer has the node `{missing[0]}`. Select another step.")
    literals = Literals(point.codec, {**vars(harness), **({"Path": Path} if recipe.folder else {})})
    try:
        _refuse_lost_answers(start)
        cases = [_case(start, point, task, literals, n) for n, task in enumerate(ran[:_MOST_CASES], 1)]
        written_settings = _settings(start, settings, literals)
    except Unwritable as reason:
        raise ForkpointError(f"This step cannot be written as a test: {reason}.") from None
    relative = recipe.folder and file_paths.relative_if_possible(recipe.folder, folder)
    head, _, functions = Path(harness.__file__).read_text("utf-8").partition("\n\n\n")
    harness_imports = head.partition("\n\n")[2]
    imports = sorted(literals.imports)
    return _TEMPLATE.format(
        harness_imports=("import sys\nfrom pathlib import Path\n" if relative else "") + harness_imports,
        path=_PATH.format(relative) if relative else "",
        module=recipe.module,
        expression=recipe.expression,
        imports="".join(f"\n{line}  # noqa: E402" for line in imports) + ("\n" if imports else ""),
        allowed=literals.write(["*"] if recipe.module.startswith("forkpoint.demos.") else sorted(allow)),
        settings=written_settings,
        cases="".join(cases),
        harness=functions,
    )
