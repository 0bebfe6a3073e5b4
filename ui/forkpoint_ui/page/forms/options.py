"""How runs go: breakpoints, context and `configurable` values, and the demos' services."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.boxes import Box
from forkpoint.service.requests.settings import (
    ConfigureThread,
    ListModels,
    OfferServices,
    OfferSettings,
    RestoreSecrets,
    SettingsOffer,
    TypedSettings,
)
from forkpoint.service.requests.timeline import ParseCondition
from forkpoint_ui.page.forms import fields, preview
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.session import Form, Session

_REMEMBERED = "The values below are remembered for this thread. Keys and passwords stay in memory only."
_MORE = Box("More configurable values", "json", hint='{"user_id": "42"}')


def _nodes(session: Session, text: str, chosen: set[str]) -> None:
    """These take effect at once, and stay in step with the switches on the diagram's nodes."""
    nodes = session.graph_facts.nodes

    def change() -> None:
        chosen.clear()
        chosen.update(st.session_state[text])

    st.session_state[text] = [node for node in nodes if node in chosen]
    st.multiselect(text, nodes, key=text, on_change=change, placeholder="No node")


def pause_before(session: Session) -> None:
    _nodes(session, "Pause before", session.breakpoints.before)


def settings(offer: SettingsOffer, key: str) -> TypedSettings:
    return TypedSettings(
        context=fields.typed_in_each(offer.context, f"{key}|context"),
        configurable=fields.typed_in_each(offer.configurable, f"{key}|configurable"),
        more=fields.typed(_MORE, key),
    )


def keep_secrets(session: Session, thread: str, typed: TypedSettings) -> None:
    if typed != TypedSettings():
        session.ask(RestoreSecrets(thread, typed))


def _set_elsewhere(session: Session) -> tuple[str, ...]:
    return tuple(session.project.services) if session.project.are_demos else ()


def _thread_settings(session: Session, form: Form, offer: SettingsOffer) -> Callable[[], None]:
    """Widgets for the settings of runs from the snapshot. Gives the function that saves them."""
    fields.say("settings", _REMEMBERED)
    typed = settings(offer, form.key())
    has_none = offer.needs_context and st.checkbox("The app passes no context", key=form.key("none"), **KEPT)

    def save() -> None:
        session.ask(ConfigureThread(session.place, typed, has_none, _set_elsewhere(session)))
        keep_secrets(session, session.place.thread, typed)

    return save


def context(session: Session, form: Form) -> None:
    offer = session.ask(OfferSettings(session.place, _set_elsewhere(session)))
    if offer.lacking:
        fields.say(
            "lacking",
            f"The checkpoints do not hold {offer.lacking}. Give what the app had. "
            "A default that is shown is the graph's, which the app may not have used.",
        )
    save = _thread_settings(session, form, offer)
    if fields.actions().button("Save", type="primary", key="save"):
        save()
        preview.done(session, form)


def draw(session: Session, form: Form) -> None:
    points = session.breakpoints
    pause_before(session)
    _nodes(session, "Pause after", points.after)
    _nodes(session, "Answer from the recording", points.recorded)
    when = st.text_input(
        "Pause when this becomes true",
        points.when,
        key=form.key("when"),
        placeholder="len(messages) > 20",
        **KEPT,
    )
    save = _thread_settings(session, form, session.ask(OfferSettings(session.place, _set_elsewhere(session))))
    if fields.actions().button("Save", type="primary", key="save"):
        points.when = session.ask(ParseCondition(when)) if when and when.strip() else ""
        save()
        preview.done(session, form)


def services(session: Session, form: Form) -> None:
    project = session.project
    fields.say(
        "services",
        "With no keys, the demos use a rule-based model and a made-up search. "
        "Either can be live without the other. "
        "Keys come from the environment, from `.env`, or from here; those typed here are never stored. "
        "`OPENAI_BASE_URL` points the model at a local server. Lessons always run offline.",
    )
    offer = session.ask(OfferServices())
    keys = {
        "openai_api_key": fields.typed(offer.openai_key, form.key("openai")),
        "tavily_api_key": fields.typed(offer.tavily_key, form.key("tavily")),
    }
    typed: dict[str, Any] = {name: key.text.strip() for name, key in keys.items() if key and key.text.strip()}
    place = st.container()
    typed["offline"] = st.toggle(
        "Stay offline, even with keys", project.services["offline"], key=form.key("offline")
    )
    is_saved = fields.actions().button("Use these", type="primary", key="save")
    if (openai_key := typed.get("openai_api_key", "")) or offer.has_openai_key:
        known = openai_key or project.services["openai_api_key"]
        with place, st.spinner("Asking for the list of models"):
            listed = session.memo("models", known, lambda: _models(session, openai_key))
        names = [*dict.fromkeys([offer.model, *(listed if isinstance(listed, list) else ())])]
        typed["openai_model"] = place.selectbox(
            "Model", names, key=form.key("model"), accept_new_options=True
        )
        if isinstance(listed, str):
            fields.say("models", listed)
    if is_saved:
        project.use_services(typed)
        preview.done(session, form)


def _models(session: Session, openai_key: str) -> list[str] | str:
    try:
        return session.ask(ListModels(openai_key))
    except ForkpointError as error:
        return str(error)
