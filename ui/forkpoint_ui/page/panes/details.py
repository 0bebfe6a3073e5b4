"""The inspector's smaller tabs: state, tasks, calls, store and code."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from forkpoint.service.records import Folds
from forkpoint.service.requests.inspector import (
    MadeCall,
    StateChannel,
    StateContents,
    StepCalls,
    StepTasks,
    StoreContents,
    TaskList,
)
from forkpoint.service.requests.values import ValueRow, ValueTree
from forkpoint_ui.page.markup import Child, button, empty, join, more, tag
from forkpoint_ui.page.panes.controls import Controls
from forkpoint_ui.page.panes.steps import node_name
from forkpoint_ui.page.panes.values import card, source, tree


def _channels(channels: Sequence[StateChannel], folds: Folds) -> Iterator[Child]:
    is_open = folds.is_open("channels")
    yield button(f"{'▾' if is_open else '▸'} Channels", "flip", "channels", look="quiet.more")
    if is_open:
        heading = tag("tr.dim", (tag("th", name) for name in ("key", "type", "channel", "reducer")))
        rows = [(each.key, each.type, each.channel, each.reducer) for each in channels]
        yield tag("table", heading, (tag("tr", (tag("td", cell) for cell in row)) for row in rows))


def state(contents: StateContents, controls: Controls, folds: Folds) -> Markup:
    def tools(row: ValueRow) -> Child:
        watched = f"state{row.path}" if row.path.startswith("[") else row.path
        return [
            button("blame", "blame", row.path, look="quiet"),
            button("pin", "pin", f"len({watched})" if row.is_list else watched, look="quiet"),
            button("edit", "form", f"set {row.path}", look="quiet") if controls.can_run else None,
        ]

    return join(
        tree(contents.values, tools) if contents.values else empty("The state is empty."),
        _channels(contents.channels, folds) if contents.channels else None,
    )


def _tasks(listed: TaskList) -> Iterator[Child]:
    if listed.tasks:
        yield tag("h3", f"{listed.part} ({len(listed.tasks) + listed.hidden:,})")
    for task in listed.tasks:
        badge = tag(f"span.badge.{task.outcome}", task.outcome.replace("unfinished", "no result"))
        head = tag(".line", tag("b", node_name(task.node)), badge)
        yield tag(".message", head, tree(task.facts) if task.facts else None)
    yield more(listed.part, listed.hidden)


def tasks(found: StepTasks) -> Markup:
    shown = join(_tasks(found.made_by), _tasks(found.due))
    return shown or empty("No task made this snapshot, and none runs from it.")


def _tokens(call: MadeCall) -> str:
    if call.input_tokens is None and call.output_tokens is None:
        return "tokens unknown"

    def side(count: int | None, way: str, part: int | None, kind: str) -> str:
        whole = f"{'unknown' if count is None else format(count, ',')} {way}"
        return f"{whole} ({part:,} {kind})" if part else whole

    read = side(call.input_tokens, "in", call.cached_tokens, "cached")
    return f"{read}, {side(call.output_tokens, 'out', call.reasoning_tokens, 'reasoning')}"


def _call(call: MadeCall) -> Iterator[Child]:
    facts = [call.node, _tokens(call) if call.kind == "model" else "", call.cost]
    facts.append("from the stored reply" if call.seconds is None else f"{call.seconds:.3f} s")
    about = tag("span.dim", " · ".join(filter(None, facts)))
    prompt = button("Prompt", "tab", "prompt", look="link") if call.kind == "model" else None
    yield tag(".line.wrap", tag("span.badge", call.kind), tag("b", call.name), about, prompt)
    if call.arguments:
        yield [tag("h3", "Arguments"), tree(call.arguments)]
    yield tag("h3", "Error" if call.failed else "Reply" if call.kind == "model" else "Result")
    yield tree(call.output) if isinstance(call.output, ValueTree) else card(call.output)


def calls(found: StepCalls) -> Markup:
    totals = button("Totals by node, step, subagent and branch", "form", "totals", look="link.more")
    if found.calls:
        total = tag("p.dim", "In all: ", " · ".join(found.total)) if found.total and found.calls[1:] else None
        cards = (tag(".message", _call(call)) for call in found.calls)
        return join(total, cards, more("calls", found.hidden), totals)
    if found.was_answered:
        why = "This step was answered from the recording, so no call was made."
    elif found.were_recorded:
        why = "This step made no model or tool call that Forkpoint can see."
    else:
        why = "Calls are recorded only for runs made here. Replay the step before to record them."
    return join(empty(why), totals)


def store(contents: StoreContents) -> Markup:
    rows = [
        tag(
            ".message",
            tag(
                ".line",
                tag("code.grow", entry.name),
                tag("span.badge.name", "written here") if entry.ours else None,
            ),
            tree(entry.value) if entry.value else "deleted",
        )
        for entry in contents.entries
    ]
    rest = button("Show more", "more", "store", look="link.more") if contents.has_more else None
    return join(rows, rest) or empty(
        "The long-term store is empty. What runs made here write to it stays in the workspace."
    )


def code(python: str, folds: Folds) -> Markup:
    intro = tag(
        "p.dim",
        "Plain LangGraph that makes this snapshot, given your compiled graph with its checkpointer as graph.",
    )
    return join(intro, source(folds, "code", python))
