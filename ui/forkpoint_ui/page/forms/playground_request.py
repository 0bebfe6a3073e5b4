"""The playground's fields for a model request, a tab for each part. Only what was changed is sent."""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import streamlit as st

from forkpoint.service.requests.boxes import Box, Typed, TypedParts
from forkpoint.service.requests.playground import (
    CallPlace,
    OfferPromptMessages,
    PromptOffer,
    ToolBoxes,
    TypedPrompt,
    TypedTool,
)
from forkpoint_ui.page.forms import as_json, chat, fields, sheet
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.markup import label
from forkpoint_ui.page.session import Session

_TABS = ("System", "Messages", "Tools", "Model")
_NEW_TOOL = ToolBoxes(
    "", Box("description", "text"), Box("schema", "json", '{\n  "type": "object",\n  "properties": {}\n}')
)


@dataclass
class Draft:
    """What has been typed over one request, or over a variant of it."""

    key: str
    start: str = ""
    """The variant that it began from."""
    texts: dict[str, str] = field(default_factory=dict)
    """By field. They outlast a change of the code, which the fields that were left alone follow."""
    new_tools: int = 0
    sent_tools: list[int] = field(default_factory=list)
    """The numbers of those that are not left out."""
    wanted: str = ""
    """The path of a field to bring into view."""

    def key_of(self, name: str, box: Box) -> str:
        return f"{box.kind}|{self.key}|{name}|{sheet.name_of('of', box.text)}"

    def typed(self, name: str, box: Box) -> str | None:
        """The field's text if it differs, whether or not the field is on screen."""
        now = st.session_state.get(self.key_of(name, box), self.texts.get(name, box.text))
        # A browser makes every line end a line feed.
        if now in (box.text, box.text.replace("\r\n", "\n")):
            self.texts.pop(name, None)
        else:
            self.texts[name] = now
        return self.texts.get(name)

    def draw(self, title: str, name: str, box: Box, path: str, *, is_line: bool = False, **more: Any) -> None:
        key, typed = self.key_of(name, box), self.typed(name, box)
        if box.kind == "huge":
            fields.say(sheet.name_of("huge", key), f"{title}: too large to type into. It is sent as it was.")
        else:
            widget = partial(fields.line, live=True) if is_line else fields.text_area
            widget(title, key, box.text if typed is None else typed, path=path, **more)


def _line(text: str) -> Box:
    return Box("", "text", text)


def _tool_fields(draft: Draft, number: int, name: str, tool: ToolBoxes) -> None:
    is_sent = number in draft.sent_tools
    at = f"tools[{draft.sent_tools.index(number)}]" if is_sent else "left out"
    with st.container(horizontal=True, vertical_alignment="top", key=sheet.name_of("call", draft.key)):
        draft.draw("Name", f"{name} name", _line(tool.name), f"{at}.name", is_line=True, disabled=not is_sent)
        st.checkbox("Leave out", key=f"{draft.key}|{name}|out", **KEPT)
    if tool.schema is None:
        fields.say("own-tool", "This is one of the provider's own tools, so it has no schema to change.")
        return
    draft.draw("Description", f"{name} about", tool.description, f"{at}.description", disabled=not is_sent)
    draft.draw("Schema of the arguments", f"{name} schema", tool.schema, f"{at}.schema", disabled=not is_sent)


def _tools(draft: Draft, offered: tuple[ToolBoxes, ...]) -> tuple[TypedTool, ...] | None:
    tools = [*offered, *[_NEW_TOOL] * draft.new_tools]
    names = [tool.name or f"new tool {number - len(offered) + 1}" for number, tool in enumerate(tools)]
    picker = f"{draft.key}|tool"

    def add() -> None:
        draft.new_tools += 1
        st.session_state[picker] = f"new tool {draft.new_tools}"

    def typed(number: int) -> TypedTool:
        tool, name = tools[number], names[number]
        return TypedTool(
            number if number < len(offered) else None,
            draft.typed(f"{name} name", _line(tool.name)),
            draft.typed(f"{name} about", tool.description),
            draft.typed(f"{name} schema", tool.schema) if tool.schema else None,
        )

    draft.sent_tools = [
        n for n, name in enumerate(names) if not st.session_state.get(f"{draft.key}|{name}|out")
    ]
    if found := re.match(r"tools\[(\d+)\]", draft.wanted):
        st.session_state[picker] = names[draft.sent_tools[int(found[1])]]
    if names:
        if st.session_state.get(picker) not in names:
            st.session_state[picker] = names[0]
        shown: dict[str, Any] = {"label_visibility": "collapsed", "required": True, "wrap": True, **KEPT}
        picked = st.pills("Tool", names, key=picker, format_func=label, **shown) or names[0]
        _tool_fields(draft, names.index(picked), picked, tools[names.index(picked)])
    else:
        fields.say("no-tools", "The model was offered no tools.")
    st.button("Add a tool", key="add-tool", on_click=add)
    sent = tuple(map(typed, draft.sent_tools))
    return None if sent == tuple(map(TypedTool, range(len(offered)))) else sent


def _parameters(session: Session, draft: Draft, offer: PromptOffer) -> TypedParts:
    def side_by_side(boxes: Any, key: str) -> tuple[Typed, ...]:
        with st.container(key="parameters"):
            return fields.typed_in_each(boxes, key, under="parameters")

    key = draft.key_of("parameters", _line(offer.parameters.whole.text))
    switch = as_json.switch("Parameters as JSON, to add others", key)
    return as_json.sides(session, switch, offer.parameters, side_by_side, "parameters")


def _turn_to(draft: Draft, tabs_key: str, chat_key: str) -> None:
    part = re.split(r"\W", draft.wanted)[0].title()
    st.session_state[tabs_key] = part if part in _TABS else "Model"
    if found := re.match(r"messages\[(\d+)\]", draft.wanted):
        chat.reveal(chat_key, int(found[1]))


def draw(session: Session, call: CallPlace, draft: Draft, offer: PromptOffer) -> TypedPrompt:
    tabs_key, chat_key = "request-tabs", f"{draft.key}|{offer.chat_digest}"
    if draft.wanted:
        _turn_to(draft, tabs_key, chat_key)
    system, messages, tools, model = st.tabs(_TABS, key=tabs_key, on_change="rerun")
    with system:
        hint = "No system prompt was sent, only what is under Messages. Type one here"
        draft.draw(
            "System prompt", "system", offer.system, "system", label_visibility="collapsed", placeholder=hint
        )
    with messages:
        typed_chat = chat.editor(
            session, chat_key, offer.chat, lambda at: session.ask(OfferPromptMessages(call, draft.start, at))
        )
    with tools:
        typed_tools = _tools(draft, offer.tools)
    with model:
        hint = "Another model of the same provider, through the app's own client"
        draft.draw("Model", "model", _line(offer.model), "model", is_line=True, help=hint)
        parameters, box = _parameters(session, draft, offer), offer.response_format
        draft.draw("Response format", "format", box, "response_format", placeholder=box.hint)
    if draft.wanted and (slot := sheet.current().slot_at(draft.wanted)):
        sheet.focus(slot.key)
    draft.wanted, typed_format = "", draft.typed("format", box)
    return TypedPrompt(
        start=draft.start,
        model=draft.typed("model", _line(offer.model)),
        system=draft.typed("system", offer.system),
        chat=typed_chat,
        tools=typed_tools,
        response_format=None if typed_format is None else Typed(box.name, "json", typed_format),
        parameters=parameters,
    )
