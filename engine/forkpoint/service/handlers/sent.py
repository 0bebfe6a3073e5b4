"""One request to a model as records. Its texts are cut to what is open, and otherwise left as they were."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from langchain_core.messages import BaseMessage

from forkpoint.prompts import showing
from forkpoint.prompts.difference import Item, item_by_item
from forkpoint.prompts.prompt import ModelCall, Prompt, Tool
from forkpoint.prompts.providers.chat_completions import ROLE
from forkpoint.prompts.showing import Shares
from forkpoint.prompts.storing import storable
from forkpoint.service.handlers import listings
from forkpoint.service.handlers.listings import excerpt
from forkpoint.service.handlers.views import Viewer
from forkpoint.service.records import Folds
from forkpoint.service.requests.prompts import (
    RAW_BODY,
    PromptChange,
    SentCall,
    SentMessage,
    SentText,
    SentTool,
    ShownPrompt,
    SincePrevious,
    TokenShare,
    TokenShares,
)
from forkpoint.service.requests.values import Excerpt, View
from forkpoint.values.plain import shorten

_MESSAGES = 12
_TOOLS = 20
_FEW_TOOLS = 3
_CHANGES = 6
_LARGEST = 8
_TEXT = 1200
_BRIEF = 120


def sent_message(viewer: Viewer, part: str, message: BaseMessage) -> SentMessage:
    def text(number: int, piece: showing.Piece) -> SentText:
        if piece.image:
            return SentText(Excerpt(""), picture=viewer.picture(f"{part} {number}", piece.image))
        return SentText(excerpt(viewer.folds, f"{part} {number}", piece.text, _TEXT), piece.label)

    calls = (
        SentCall(
            call.name,
            excerpt(viewer.folds, f"{part} call {number}", showing.arguments_of(call), _TEXT),
            str(call.id or ""),
        )
        for number, call in enumerate(showing.calls_of(message))
    )
    return SentMessage(
        message.additional_kwargs.get(ROLE) or showing.role_of(message),
        tuple(text(*each) for each in enumerate(showing.pieces_of(message))),
        tuple(calls),
        name=message.name or "",
        answers=str(getattr(message, "tool_call_id", "")),
    )


def _tool(folds: Folds, tool: Tool, tokens: int, *, starts_open: bool) -> SentTool:
    part = f"prompt tool {tool.name}"
    if not folds.is_open(part, starts_open):
        return SentTool(part, tool.name, Excerpt(shorten(tool.description, _BRIEF)), tokens)
    definition = showing.as_json(tool.schema if not tool.extras else showing.definition_of(tool), 2)
    description = excerpt(folds, f"{part} description", tool.description)
    return SentTool(part, tool.name, description, tokens, excerpt(folds, f"{part} schema", definition))


def _parts(prompt: Prompt, shares: Shares) -> Iterator[TokenShare]:
    for number, (message, tokens) in enumerate(zip(prompt.messages, shares.messages, strict=True), 1):
        about = shorten(showing.text_of(message), _BRIEF)
        yield TokenShare(f"{number} · {showing.role_of(message)}", tokens, about)
    for tool, tokens in zip(prompt.tools, shares.tools, strict=True):
        yield TokenShare(f"tool {tool.name}", tokens, shorten(tool.description, _BRIEF))
    if shares.response_format:
        yield TokenShare("response format", shares.response_format)


def _tokens(folds: Folds, prompt: Prompt, shares: Shares) -> TokenShares:
    first = showing.system_count(prompt)
    kinds = {
        "system": sum(shares.messages[:first]),
        "messages": sum(shares.messages[first:]),
        "tools": sum(shares.tools),
        "format": shares.response_format,
    }
    found = TokenShares(shares.total, shares.is_scaled, tuple(TokenShare(*k) for k in kinds.items() if k[1]))
    if not folds.is_open(found.part):
        return found
    every = sorted(_parts(prompt, shares), key=lambda part: -part.tokens)
    largest = tuple(every[: folds.window(found.part, _LARGEST)])
    return replace(found, largest=largest, hidden=len(every) - len(largest))


def _change(folds: Folds, part: str, difference: Item) -> PromptChange:
    before, after, position = difference.before, difference.after, difference.position
    names = {
        "system": "system prompt",
        "message": "message" if position is None else f"message {position + 1}",
    }
    what = f"{names.get(difference.part, difference.part)} {difference.name}".strip()
    if before is None or after is None:
        return PromptChange(
            what, "added" if before is None else "removed", shorten(before or after or "", _BRIEF)
        )
    if "\n" in before + after:
        return PromptChange(
            what, "changed", view=View(part, listings.line_diff(folds, part, before, after)[0])
        )
    return PromptChange(what, "changed", view=View(part, listings.word_diff(folds, part, before, after)))


def _since(folds: Folds, since: SincePrevious, found: Sequence[Item], length: int) -> SincePrevious:
    """Messages added at the end are what every turn brings, so they are only counted."""
    rest, appended = [*found], 0
    while rest and rest[-1].before is None and rest[-1].position == length - appended - 1:
        rest.pop()
        appended += 1
    shown = rest[: folds.window(since.part, _CHANGES)]
    changes = tuple(_change(folds, f"{since.part} {number}", each) for number, each in enumerate(shown))
    return replace(since, appended=appended, changes=changes, hidden=len(rest) - len(shown))


def _raw(prompt: Prompt) -> str:
    if prompt.body is not None:
        return showing.as_json(prompt.body, 2)
    return showing.as_json({k: v for k, v in prompt.to_record().items() if v is not None and v != ""}, 2)


def shown_prompt(
    folds: Folds, number: int, call: ModelCall, since: SincePrevious | None, previous: ModelCall | None
) -> ShownPrompt:
    prompt, viewer = storable(call.prompt), Viewer(folds)
    shares = showing.shares(prompt, showing.reported_tokens(call.reply))
    found = [*item_by_item(storable(previous.prompt), prompt)] if previous else []
    marks = {each.position: "added" if each.before is None else "changed" for each in found}
    first, length = showing.system_count(prompt), len(prompt.messages)
    start = max(length - folds.window("prompt messages", _MESSAGES), first)
    tools = [*zip(prompt.tools, shares.tools, strict=True)][: folds.window("prompt tools", _TOOLS)]
    if since and previous:
        since = replace(_since(folds, since, found, length), is_mixed=previous.rebuilt != call.rebuilt)

    def message(position: int) -> SentMessage:
        sent = sent_message(viewer, f"prompt message {position}", prompt.messages[position])
        return replace(
            sent, number=position + 1, tokens=shares.messages[position], change=marks.get(position, "")
        )

    def as_json(name: str, value: object, indent: int | None = None) -> Excerpt:
        return excerpt(folds, f"prompt {name}", showing.as_json(value, indent))

    return ShownPrompt(
        number,
        prompt.model,
        _tokens(folds, prompt, shares),
        is_rebuilt=call.rebuilt,
        provider=prompt.provider,
        streamed=prompt.streamed,
        system=tuple(map(message, range(first))),
        messages=tuple(map(message, range(start, length))),
        earlier=start - first,
        tools=tuple(_tool(folds, *each, starts_open=len(prompt.tools) <= _FEW_TOOLS) for each in tools),
        hidden_tools=len(prompt.tools) - len(tools),
        response_format=None
        if prompt.response_format is None
        else as_json("format", prompt.response_format, 2),
        parameters=tuple(SentText(as_json(f"parameter {k}", v), k) for k, v in prompt.parameters.items()),
        reply=sent_message(viewer, "prompt reply", call.reply) if call.reply else None,
        error=call.error or "",
        since=since,
        has_body=prompt.body is not None,
        raw=viewer.raw(RAW_BODY, _raw(prompt)) if folds.is_open(RAW_BODY) else None,
    )
