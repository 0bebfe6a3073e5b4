"""How runs go: context and `configurable` values, and the demos' services."""

from typing import Any

import streamlit as st

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.boxes import Box
from forkpoint.service.requests.settings import (
    ConfigureThread,
    ForgetSecrets,
    ListModels,
    OfferServices,
    OfferSettings,
    RestoreSecrets,
    SettingsOffer,
    TypedSettings,
)
from forkpoint_ui.page.forms import fields, preview
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.markup import label
from forkpoint_ui.page.session import Form, Session

_REMEMBERED = "The values below are remembered for this thread. Keys and passwords stay in memory only."
_MORE = Box("More configurable values", "json", hint='{"user_id": "42"}')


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


def _removal(session: Session, offer: SettingsOffer) -> None:
    if offer.in_memory and st.button(label(f"Remove {', '.join(offer.in_memory)} from memory"), key="forget"):
        session.ask(ForgetSecrets(session.place.thread))
        st.rerun()


def context(session: Session, form: Form) -> None:
    offer = session.ask(OfferSettings(session.place, _set_elsewhere(session)))
    if offer.lacking:
        fields.say(
            "lacking",
            f"The checkpoints do not hold {offer.lacking}. Give what the app had. "
            "A default that is shown is the graph's, which the app may not have used.",
        )
    fields.say("settings", _REMEMBERED)
    typed = settings(offer, form.key())
    _removal(session, offer)
    has_none = offer.needs_context and st.checkbox("The app passes no context", key=form.key("none"), **KEPT)
    if fields.actions().button("Save", type="primary", key="save"):
        session.ask(ConfigureThread(session.place, typed, has_none, _set_elsewhere(session)))
        keep_secrets(session, session.place.thread, typed)
        preview.done(session, form)


def _key(session: Session, form: Form, name: str, box: Box) -> str:
    """What is typed for one of the demos' keys."""
    typed = fields.typed(box, form.key(name))
    if session.project.services[name] and st.button(
        label(f"Remove the typed {box.name}"), key=f"forget {name}"
    ):
        session.project.use_services({name: None})
        st.rerun()
    return typed.text.strip() if typed else ""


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
        "openai_api_key": _key(session, form, "openai_api_key", offer.openai_key),
        "tavily_api_key": _key(session, form, "tavily_api_key", offer.tavily_key),
    }
    typed: dict[str, Any] = {name: key for name, key in keys.items() if key}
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
