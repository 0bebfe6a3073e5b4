"""The sheet that a form is drawn on: fields that scroll, a dock that stays, and each error by its field."""

import contextlib
import hashlib
import re
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from forkpoint.errors import EngineEndedError, ForkpointError, MissingSettingsError
from forkpoint.service.requests.boxes import BoxKind, CheckTyped, Typed
from forkpoint.service.requests.threads import WhatLacks
from forkpoint_ui.page import components
from forkpoint_ui.page.markup import note, tag
from forkpoint_ui.page.panes import needs
from forkpoint_ui.page.session import Form, Session

_ACTIONS = ("start", "save", "save-and-run", "confirm", "discard")
"""The keys of the buttons that carry a form out."""


def name_of(kind: str, key: str) -> str:
    """A container's key that is also its CSS class, whatever characters `key` has."""
    return f"{kind}-{hashlib.blake2s(key.encode(errors='replace'), digest_size=8).hexdigest()}"


@dataclass
class Slot:
    """A field on the sheet."""

    key: str
    paths: tuple[str, ...]
    """What errors and links call it. The empty path is that of a box that holds everything."""
    place: DeltaGenerator
    content: object = None
    """What is in it now."""
    kind: BoxKind = "text"
    typed: Typed | None = None

    def reach(self, path: str) -> int:
        """How much of the path names this field, or -1 if it lies elsewhere."""
        held = (own for own in self.paths if not own or f"{path}.".startswith((f"{own}.", f"{own}[")))
        return max(map(len, held), default=-1)


@dataclass(frozen=True)
class _Refusal:
    """Why an action failed. It stands until its field changes, or else until the next try."""

    form: str
    error: ForkpointError
    key: str | None
    contents: dict[str, object]
    """Of each field, at that time."""


@dataclass
class _Memory:
    """Changed in place, since a drawing that a newer one has overtaken can no longer use `session_state`."""

    opened: Form | None = None
    refusal: _Refusal | None = None
    shown: str = ""
    """The container to bring into view."""
    takes_focus: bool = False
    showings: int = 0
    acting: threading.Lock = field(default_factory=threading.Lock)


@dataclass
class Sheet:
    session: Session
    form: Form
    memory: _Memory
    dock: DeltaGenerator
    is_new: bool
    """The form has just been opened."""
    slots: dict[str, Slot] = field(default_factory=dict)
    fault: str = ""
    """What is wrong with the form as it is now, as its preview found."""
    blamed: str | None = None

    @property
    def contents(self) -> dict[str, object]:
        return {key: slot.content for key, slot in self.slots.items()}

    def slot_at(self, path: str) -> Slot | None:
        """The narrowest field that holds the path. Of two, one that was typed into."""
        holders = [slot for slot in self.slots.values() if slot.reach(path) >= 0]
        return max(holders, key=lambda slot: (slot.reach(path), bool(slot.typed)), default=None)

    def key_named_in(self, error: str) -> str | None:
        named = re.search(r"`([^`]+)`", error)
        holder = self.slot_at(named[1]) if named else None
        return holder.key if holder else None


_current: ContextVar[Sheet] = ContextVar("sheet")


def current() -> Sheet:
    return _current.get()


def _memory() -> _Memory:
    memory: _Memory = st.session_state.setdefault("sheet", _Memory())
    return memory


@contextlib.contextmanager
def slot(key: str, *paths: str) -> Iterator[Slot]:
    """Draw one field in this block. Its error is put under it."""
    made = current().slots[key] = Slot(key, paths, st.container(key=name_of("field", key), gap=None))
    with made.place:
        yield made


@contextlib.contextmanager
def beside(key: str | None) -> Iterator[None]:
    """An error in this block belongs to the field with that key, if one is given."""
    try:
        yield
    except ForkpointError:
        current().blamed = key
        raise


def show(container: str, *, takes_focus: bool = False) -> None:
    """Scroll the container with that key into view, once."""
    memory = _memory()
    memory.shown, memory.takes_focus = container, takes_focus
    memory.showings += 1


def focus(key: str) -> None:
    show(name_of("field", key), takes_focus=True)


def _misread(sheet: Sheet) -> dict[str, str]:
    """The fields whose text is not the number or the JSON that it should be."""
    parsed = {
        key: slot.typed
        for key, slot in sheet.slots.items()
        if slot.typed and slot.typed.kind in ("json", "integer", "number")
    }
    try:
        errors = sheet.session.ask(CheckTyped((*parsed.values(),))) if parsed else []
    except EngineEndedError:
        return {}
    return {key: error for key, error in zip(parsed, errors, strict=True) if error}


def _key_at_fault(sheet: Sheet, error: str, misread: dict[str, str]) -> str | None:
    exact = next((key for key, text in misread.items() if text == error), None)
    return exact or sheet.blamed or sheet.key_named_in(error)


def _in_dock(sheet: Sheet, key: str, error: ForkpointError, *, is_past: bool = False) -> None:
    session, lack = sheet.session, None
    if isinstance(error, MissingSettingsError) and session.thread_id is not None:
        lack = needs.note_on(session.ask(WhatLacks(session.place)))
    with sheet.dock:
        components.pane(key, lack or note(f"At the last try: {error}" if is_past else str(error), "error"))


def _draw_errors(sheet: Sheet, is_acting: bool) -> None:
    memory, errors = sheet.memory, _misread(sheet)
    if sheet.fault and (key := _key_at_fault(sheet, sheet.fault, errors)):
        errors.setdefault(key, sheet.fault)
        if is_acting:
            focus(key)
    if (refusal := memory.refusal) and refusal.form == sheet.form.key():
        contents = sheet.contents
        if refusal.key is None:
            _in_dock(sheet, "form-error", refusal.error, is_past=contents != refusal.contents)
        elif refusal.key in contents and contents[refusal.key] == refusal.contents.get(refusal.key):
            errors.setdefault(refusal.key, str(refusal.error))
        else:
            memory.refusal = None
    for key, text in errors.items():
        with sheet.slots[key].place:
            components.pane(name_of("error", key), tag(".field-error", note(text, "error")))


@contextlib.contextmanager
def _one_at_a_time(sheet: Sheet, is_acting: bool) -> Iterator[None]:
    """Streamlit starts a new drawing while the last still runs, so a second click would act again."""
    with contextlib.ExitStack() as held:
        held.enter_context(sheet.memory.acting)
        if sheet.session.form is not sheet.form:
            st.rerun()
        if not is_acting:
            held.close()
        yield


def refuse(error: ForkpointError) -> None:
    """Say why something that the user asked for was not done, and keep saying it until it is mended."""
    sheet = current()
    key = _key_at_fault(sheet, str(error), _misread(sheet))
    sheet.memory.refusal = _Refusal(sheet.form.key(), error, key, sheet.contents)
    if key:
        focus(key)


def withdraw_refusal() -> None:
    _memory().refusal = None


@contextlib.contextmanager
def drawn(session: Session, form: Form) -> Iterator[None]:
    """Draw the form's body in this block."""
    memory, is_acting = _memory(), any(st.session_state.get(key) for key in _ACTIONS)
    with st.container(key="form"):
        body, dock = st.container(key="fields"), st.container(key="dock", gap=None)
    sheet = Sheet(session, form, memory, dock, is_new=memory.opened is not form)
    _current.set(sheet)
    with _one_at_a_time(sheet, is_acting):
        if sheet.is_new:
            memory.shown = ""
        if is_acting:
            withdraw_refusal()
        try:
            with body:
                yield
        except ForkpointError as error:
            if is_acting:
                refuse(error)
            elif sheet.blamed:
                sheet.fault = str(error)
            else:
                _in_dock(sheet, "form-failure", error)
    _draw_errors(sheet, is_acting)
    with dock:
        components.forms({"show": memory.shown, "focus": memory.takes_focus, "number": memory.showings})
    memory.opened = form
