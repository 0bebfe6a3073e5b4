"""The Prompt tab: what a step asked its model, as plain text."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from forkpoint.service.records import Folds
from forkpoint.service.requests.prompts import (
    RAW_BODY,
    NearbyCall,
    PromptChange,
    ReadPrompt,
    SentMessage,
    SentText,
    SentTool,
    ShownPrompt,
    SincePrevious,
    StepPrompts,
    TokenShares,
)
from forkpoint.service.requests.values import RawTexts, View
from forkpoint_ui.page.markup import Child, button, more, note, prose, tag
from forkpoint_ui.page.panes.steps import heading_of, link, short_name
from forkpoint_ui.page.panes.views import body, text
from forkpoint_ui.page.session import Session
from forkpoint_ui.wording import counted

WHAT_RUNS = (
    "The node's code before the call does run, and so does the code after it if another call may follow. "
    "A tool that it calls acts only if it is allowed. "
    "A rebuild sends no chat call of LangChain, openai or anthropic. Any other request, as for embeddings or "
    "through requests or boto3, is really made."
)
_DIRECTIONS = {
    "inside": "The first model call inside it",
    "before": "The model call before it",
    "after": "The model call after it",
}


def _about_tokens(tokens: int | None) -> Markup | None:
    if tokens is None:
        return None
    return tag("span.dim.count", f"≈ {tokens:,}" if tokens else "< 1", title="Tokens, estimated")


def _text(sent: SentText) -> Child:
    if sent.picture:
        return body(View("", sent.picture))
    return [tag(".dim.about", sent.label) if sent.label else None, tag("pre", tag("span", text(sent.text)))]


def message(sent: SentMessage) -> Markup:
    role = " · ".join(filter(None, (str(sent.number or ""), sent.role, sent.name)))
    head = tag(
        ".line",
        tag("span.role", role),
        tag(f"span.badge.{sent.change}", sent.change) if sent.change else None,
        tag("code.grow.dim", sent.answers),
        _about_tokens(sent.tokens),
    )
    calls = (
        tag("pre.call", tag("b", call.name), "(", text(call.arguments), ") ", tag("span.dim", call.id))
        for call in sent.calls
    )
    nothing = None if sent.texts or sent.calls else tag(".dim", "It is empty.")
    return tag(
        ".message.human" if sent.role == "human" else ".message", head, map(_text, sent.texts), calls, nothing
    )


def _tool(tool: SentTool) -> Markup:
    is_open = tool.definition is not None
    head = tag(
        ".line",
        button(f"{'▾' if is_open else '▸'} {tool.name}", "flip", tool.part, look="quiet.tool"),
        tag("span.grow.dim", None if is_open else tool.description.text),
        _about_tokens(tool.tokens),
    )
    if tool.definition is None:
        return tag(".offered", head)
    return tag(
        ".offered",
        head,
        tag("pre", tag("span", text(tool.description))),
        tag("pre.side", text(tool.definition)),
    )


def _tokens(shares: TokenShares, *, is_rebuilt: bool) -> Iterator[Child]:
    count = counted(shares.total, "token")
    total = f"About {count}, estimated from length. No count was reported."
    if shares.is_reported:
        whose = "The app's call" if is_rebuilt else "The provider"
        total = f"{whose} reported {count}. The parts are estimates."
    parts = [(each, f"{each.name} ≈ {each.tokens:,}") for each in shares.kinds]
    yield tag(
        ".shares", (tag(f"span.of-{e.name}", style=f"flex-grow: {e.tokens}", title=said) for e, said in parts)
    )
    yield tag(
        ".line.wrap.about",
        (tag("span.legend", tag(f"span.of-{each.name}"), said) for each, said in parts),
        button(f"{'▾' if shares.largest else '▸'} Largest parts", "flip", shares.part, look="quiet"),
    )
    yield tag(
        ".dim.about", total, title="Each part is estimated from its length, and scaled to a reported total"
    )
    for each in shares.largest:
        share = tag("span.count.percent", f"{each.tokens / max(shares.total, 1):.0%}")
        yield tag(
            ".line", share, tag("b", each.name), tag("span.grow.dim", each.about), _about_tokens(each.tokens)
        )
    yield more(shares.part, shares.hidden)


def _change(change: PromptChange) -> Markup:
    badge = tag(f"span.badge.{change.kind}", change.kind)
    head = tag(".line", tag("b.cut", change.what), badge, tag("span.grow.dim", change.brief))
    return tag(".differs", head, body(change.view) if change.view else None)


def _since(since: SincePrevious, *, can_run: bool) -> Iterator[Child]:
    step = since.step
    if step and not since.is_known:
        yield note(since.failure, "error") if since.failure else None
        rebuild = button("Rebuild it to compare", "rebuild", step.id, look="link.slow", title=WHAT_RUNS)
        yield tag(
            "p.dim", "The app ran that step, so its prompt is not recorded. ", rebuild if can_run else None
        )
    elif since.changes or since.appended:
        yield map(_change, since.changes)
        yield more(since.part, since.hidden)
        rest = "" if since.changes else ", and nothing else changed"
        yield (
            tag("", f"{counted(since.appended, 'message')} added at the end{rest}.")
            if since.appended
            else None
        )
    else:
        yield tag("", "Nothing changed.")
    if since.is_mixed and since.changes:
        yield tag(".dim.about", "One prompt is recorded and the other rebuilt, so the code may have changed.")


def _section(folds: Folds, name: str, content: Child, beside: Child = None) -> Child:
    part = f"prompt section {name}"
    is_open = folds.is_open(part, by_default=True)
    toggle = button(f"{'▾' if is_open else '▸'} {name}", "flip", part, look="quiet")
    return [tag("h3.line", toggle, beside), content if is_open else None]


def _reply(shown: ShownPrompt) -> Markup:
    if shown.error:
        return note(tag("pre", shown.error), "error")
    return message(shown.reply) if shown.reply else tag(".dim", "The thread does not hold this call's reply.")


def _parts(shown: ShownPrompt, folds: Folds, *, can_run: bool) -> Iterator[Child]:
    yield _tokens(shown.tokens, is_rebuilt=shown.is_rebuilt)
    if since := shown.since:
        step = since.step
        where = (
            button(f"{heading_of(step)}: {step.summary}", "jump", step.id, look="link.cut")
            if step
            else "in this step"
        )
        yield _section(folds, "Since the previous call", _since(since, can_run=can_run), where)
    if shown.system:
        yield _section(folds, "System prompt", map(message, shown.system))
    messages = [more("prompt messages", shown.earlier, "earlier messages"), map(message, shown.messages)]
    yield _section(folds, "Messages", messages, f"{shown.earlier + len(shown.messages):,}")
    if shown.tools:
        tools = [map(_tool, shown.tools), more("prompt tools", shown.hidden_tools, "more tools")]
        yield _section(folds, "Tools", tools, f"{len(shown.tools) + shown.hidden_tools:,}")
    if shown.response_format:
        yield _section(folds, "Response format", tag("pre.side", text(shown.response_format)))
    if shown.parameters:
        rows = (
            tag(".line", tag("span.key", f"{p.label}:"), tag("pre", text(p.text))) for p in shown.parameters
        )
        yield _section(folds, "Parameters", tag(".tree", rows))
    yield _section(folds, "The app's reply" if shown.is_rebuilt else "Reply", _reply(shown))


def _shown(shown: ShownPrompt, snapshot_id: str, folds: Folds, *, can_run: bool) -> Iterator[Child]:
    origin = tag("span.badge.recorded", "recorded")
    if shown.is_rebuilt:
        origin = tag("span.badge.paused", "rebuilt from today's code", title=WHAT_RUNS)
    facts = " · ".join(filter(None, (shown.provider, "streamed" if shown.streamed else "")))
    again = button("Rebuild again", "rebuild", snapshot_id, look="quiet.slow", title=WHAT_RUNS)
    raw = button(
        "Raw body" if shown.has_body else "As JSON", "flip", RAW_BODY, look="on" if shown.raw else ""
    )
    playground = button(
        "Playground",
        "form",
        f"playground {shown.number}",
        key="u",
        title="Change this request, and sample it",
    )
    yield tag(
        ".line.wrap.request",
        tag("b.cut", shown.model),
        origin,
        tag("span.dim.grow", facts),
        again if shown.is_rebuilt and can_run else None,
        raw,
        playground if can_run else None,
    )
    yield [note(doubt, "warn") for doubt in shown.doubts]
    if shown.raw is None:
        yield _parts(shown, folds, can_run=can_run)
        return
    if not shown.has_body:
        yield tag("p.dim", "This call was not seen going over HTTP. This is what the model object was given.")
    elif shown.streamed is None:
        yield tag("p.dim", "Whether the app streamed this call is not known. If it did, it also sent stream.")
    yield body(View(RAW_BODY, RawTexts((shown.raw,))))


def _choices(found: StepPrompts, chosen: int) -> Markup:
    rows = (
        button(
            tag(
                "span.line",
                tag("small", str(number + 1)),
                tag("b.cut", " › ".join(map(short_name, each.names))),
                tag("span.grow", each.about),
            ),
            "model_call",
            str(number),
            look="item.on" if number == chosen else "item",
        )
        for number, each in enumerate(found.choices)
    )
    return tag(".choices", rows, more("prompt calls", found.hidden, "more calls"))


def _nearby(calls: Sequence[NearbyCall]) -> Child:
    return [[tag("h3", _DIRECTIONS[each.direction]), link(each.step)] for each in calls]


def _offer(found: StepPrompts, snapshot_id: str, *, can_run: bool) -> Child:
    if not can_run:
        return tag(
            "p.dim", "A rebuild runs the node, so it needs this thread's graph to be open and able to run."
        )
    label = "Try again" if found.failure else "Rebuild the prompt"
    return [
        tag(
            "p.dim", "Forkpoint can rebuild the prompt from today's code, which may have changed. ", WHAT_RUNS
        ),
        button(label, "rebuild", snapshot_id, look="primary.slow" if found.standing == "likely" else "slow"),
    ]


def _remedy(found: StepPrompts, snapshot_id: str) -> Markup | None:
    if tool := found.needs_tool:
        return button(
            f"Run {tool}, and always allow it", "allow_for_rebuild", f"{snapshot_id} {tool}", look="link.slow"
        )
    return button("Give the values", "form", "context", look="link") if found.lacks_values else None


def _unknown(found: StepPrompts, snapshot_id: str, *, can_run: bool) -> Iterator[Child]:
    is_likely = found.standing == "likely"
    if found.failure:
        said = [tag("b", "The prompt could not be rebuilt. "), prose(found.failure), " "]
        yield note([said, _remedy(found, snapshot_id)], "error")
    elif is_likely:
        yield tag("p", "This step was not run here, so its prompt is not recorded.")
    else:
        yield tag("p", "No model's reply is stored for this step.")
    if is_likely or found.failure:
        yield [_offer(found, snapshot_id, can_run=can_run), _nearby(found.nearby)]
    else:
        yield [
            _nearby(found.nearby),
            tag("h3", "If it did ask a model"),
            _offer(found, snapshot_id, can_run=can_run),
        ]


def _question(snapshot_id: str) -> Markup:
    why = (
        "The node may go on to another call, but the thread does not hold the reply to the last one here. "
        "To see further, Forkpoint must send it to the model, and any other call whose reply is missing. "
        "The provider may charge for that, and the new reply may differ from the app's."
    )
    return note(
        [tag("p", why), button("Make the call and go on", "make_calls", snapshot_id, look="slow")], "warn"
    )


def prompts(found: StepPrompts, snapshot_id: str, folds: Folds, *, can_run: bool = True) -> Markup:
    if found.shown:
        return tag(
            ".prompt",
            _question(snapshot_id) if found.must_call and can_run else None,
            _choices(found, found.shown.number) if found.choices else None,
            _shown(found.shown, snapshot_id, folds, can_run=can_run),
        )
    if found.standing != "known":
        return tag(".prompt", _unknown(found, snapshot_id, can_run=can_run))
    said = "With today's code, this step asks no model." if found.was_rebuilt else "This step asked no model."
    return tag(".prompt", tag("p", said), _nearby(found.nearby))


def draw(session: Session) -> Markup:
    chosen_at, number = session.inspecting.model_call
    found = session.ask(
        ReadPrompt(session.place, session.folds, number if chosen_at == session.selected else 0)
    )
    return prompts(found, session.selected, session.folds, can_run=session.can_run)
