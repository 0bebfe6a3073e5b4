"""The switch between a box for each part of a value and one JSON text, which carries the typing both ways."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import streamlit as st

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.boxes import Box, Boxes, JoinParts, Rebox, SplitWhole, Typed, TypedParts
from forkpoint_ui.page.forms import fields, sheet
from forkpoint_ui.page.session import Session


@dataclass
class Switch:
    key: str
    is_json: bool = False
    is_flipped: bool = False
    """The user has asked for the other side."""
    flips: int = 0
    tries: int = 0
    """Also counts the flips that were refused. The toggle is made anew after each."""
    whole: Typed | None = None
    """All that was typed before the last flip, if anything was."""
    secrets: tuple[Typed, ...] = ()
    """Those that were typed before a flip. They stay out of the JSON that is shown."""

    @property
    def side(self) -> str:
        """The key for the widgets, which start afresh after each flip."""
        return f"{self.key}|side {self.flips}"

    def with_secrets(self, parts: Sequence[Typed]) -> tuple[Typed, ...]:
        return (*{each.name: each for each in (*self.secrets, *parts)}.values(),)

    def draw_whole(self, stored: Box, path: str = "") -> Typed | None:
        box = replace(stored, kind="json", text=self.whole.text) if self.whole else stored
        return fields.typed(box, self.side, path=path) or self.whole

    def flip(self, carried: Callable[[], Typed | None], parts: Sequence[Typed] = ()) -> None:
        """If it was asked for. `carried` gives the new `whole`; if it raises, the switch goes back."""
        if not self.is_flipped:
            return
        try:
            self.whole = carried()
        except ForkpointError as error:
            sheet.refuse(error)
        else:
            sheet.withdraw_refusal()
            self.secrets = tuple(each for each in self.with_secrets(parts) if each.kind == "secret")
            self.is_json, self.flips = not self.is_json, self.flips + 1
        self.tries += 1
        st.rerun()


def switch(name: str, key: str, *, starts_as_json: bool = False) -> Switch:
    """Draws the toggle. Draw the side that it is on, then call `flip`."""
    state: Switch = st.session_state.setdefault(f"{key}|switch", Switch(key, starts_as_json))
    state.is_flipped = st.toggle(name, state.is_json, key=f"{key}|as json {state.tries}") != state.is_json
    return state


def without_secrets(parts: Sequence[Typed]) -> tuple[Typed, ...]:
    return tuple(each for each in parts if each.kind != "secret")


def _joined(session: Session, stored: Box, whole: Typed | None, parts: Sequence[Typed]) -> Typed | None:
    if not parts:
        return whole
    if stored.kind == "huge":
        raise ForkpointError(f"The {stored.name} cannot be shown as JSON: it is too large.")
    return Typed(stored.name, "json", session.ask(JoinParts((whole or stored).text, (*parts,))))


def _splittable(session: Session, whole: Typed | None) -> Typed | None:
    if whole:
        session.ask(SplitWhole(whole, ()))
    return whole


def sides(
    session: Session,
    state: Switch,
    boxes: Boxes,
    draw_parts: Callable[[Sequence[Box], str], tuple[Typed, ...]],
    path: str = "",
) -> TypedParts:
    """Draws the side that the switch is on. Gives the parts or the whole."""
    if state.is_json:
        whole, parts = state.draw_whole(boxes.whole, path), state.secrets
        state.flip(partial(_splittable, session, whole))
    else:
        whole = state.whole
        offered = session.ask(SplitWhole(whole, boxes.parts)) if whole else boxes.parts
        parts = state.with_secrets(draw_parts(offered, state.side))
        state.flip(partial(_joined, session, boxes.whole, whole, without_secrets(parts)), parts)
    try:
        return TypedParts(whole=_joined(session, boxes.whole, whole, parts)) if whole else TypedParts(parts)
    except ForkpointError:
        # Whatever reads these meets the same fault, once the form's buttons are there.
        return TypedParts(parts, whole)


def either(session: Session, boxes: Boxes, key: str, name: str = "JSON") -> TypedParts:
    """The toggle, and under it the parts or the whole."""
    state = switch(name, key, starts_as_json=not boxes.parts)
    return sides(session, state, boxes, fields.typed_in_each)


def _whole_of(session: Session, typed: Typed | None, stored: Box) -> Typed | None:
    if typed is None or typed.kind == "secret":
        return None
    box = session.ask(Rebox(typed, replace(stored, kind="json")))
    if box.kind == "huge":
        raise ForkpointError(f"The {stored.name} cannot be shown as JSON: it is too large.")
    return Typed(stored.name, "json", box.text)


def single(session: Session, plain: Box, stored: Box, key: str, name: str) -> Typed | None:
    """As `either`, for a value with no parts: its plain box, or `stored` with its JSON."""
    state = switch(name, key)
    if state.is_json:
        typed = state.draw_whole(stored)
    else:
        box = session.ask(Rebox(state.whole, plain)) if state.whole else plain
        typed = fields.typed(box, state.side) or state.whole
    state.flip(partial(_whole_of, session, typed, stored))
    return typed
