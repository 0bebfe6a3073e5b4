"""How runs go: breakpoints, context and `configurable` values, and the demos' services."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import streamlit as st

from forkpoint import NOTHING, Condition, ForkpointError, Services, Thread, parts_of
from forkpoint_ui.page.forms import fields, preview
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.session import Form, Session

_REMEMBERED = "The values below are remembered for this thread. Keys and passwords stay in memory only."


def _nodes(session: Session, text: str, chosen: set[str]) -> None:
    """These take effect at once, and stay in step with the switches on the diagram's nodes."""
    nodes = session.debugger.nodes

    def change() -> None:
        chosen.clear()
        chosen.update(st.session_state[text])

    st.session_state[text] = [node for node in nodes if node in chosen]
    st.multiselect(text, nodes, key=text, on_change=change, placeholder="No node")


def pause_before(session: Session) -> None:
    _nodes(session, "Pause before", session.breakpoints.before)


def settings(
    session: Session,
    key: str,
    context: Any,
    configurable: Mapping[str, Any],
    lacking: Collection[str] = (),
    thread: Thread | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Widgets for the context and the `configurable` values. Gives both as typed."""
    known = held if isinstance(held := parts_of(context), Mapping) else {}
    declared = {field.name: field for field in session.debugger.context_fields(thread)}
    typed: dict[str, Any] = {}
    for name in declared or known:
        field = declared.get(name)
        now = known.get(name, field.default if field else NOTHING)
        value = fields.setting_box(name, f"{key}|context|{name}", now, field)
        if value is not NOTHING and (name in known or value != now):
            typed[name] = value
    services = session.project.services if session.project.are_demos else {}
    own = dict.fromkeys(lacking, NOTHING) | {**configurable}
    found = {
        name: fields.setting_box(name, f"{key}|configurable|{name}", value)
        for name, value in own.items()
        if name not in services and name not in declared and name not in typed
    }
    added = fields.json_box("More configurable values", key, placeholder='{"user_id": "42"}')
    if added is not NOTHING:
        mistake = (
            added
            if isinstance(added, fields.Mistake)
            else fields.Mistake("Configurable values must be a JSON object.")
        )
        found |= added if isinstance(added, dict) else {"": mistake}
    return typed, {name: value for name, value in found.items() if value is not NOTHING}


def _thread_settings(session: Session, form: Form) -> Callable[[], None]:
    """Widgets for the settings of runs from the snapshot. Gives the function that saves them."""
    snapshot = session.snapshot
    now = snapshot.settings()
    context, configurable = settings(
        session, form.key(), now.context, now.configurable, now.lacking.configurable, snapshot.thread
    )
    required = session.debugger.required_context(snapshot.thread)
    has_none = bool(required) and st.checkbox("The app passes no context", key=form.key("none"), **KEPT)

    def save() -> None:
        given = {} if has_none else fields.checked(context)
        values = given | fields.checked(configurable)
        shown = {name: value for name, value in now.values.items() if name in values}
        is_asked = now.lacking.context or now.lacking.configurable
        # Each step keeps the values that its own run had, until the user changes one.
        if not (is_asked or has_none or values != shown):
            return
        if blank := [name for name in required if name not in given and not has_none]:
            raise ForkpointError(f"The graph's context needs `{blank[0]}`. Give it a value.")
        has_context = given or has_none or now.context is not None or now.lacking.context
        snapshot.thread.configure(context=given if has_context else None, configurable=configurable)

    return save


def context(session: Session, form: Form) -> None:
    lacking = session.snapshot.lacking()
    if lacking.context or lacking.configurable:
        fields.say(
            "lacking",
            f"The checkpoints do not hold {replace(lacking, store=False)}. Give what the app had. "
            "A default that is shown is the graph's, which the app may not have used.",
        )
    fields.say("settings", _REMEMBERED)
    save = _thread_settings(session, form)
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
    fields.say("settings", _REMEMBERED)
    save = _thread_settings(session, form)
    if fields.actions().button("Save", type="primary", key="save"):
        points.when = Condition(when).text if when and when.strip() else ""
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
    now = Services.chosen(project.services | {"offline": False})
    typed: dict[str, Any] = {
        "openai_api_key": fields.setting_box("OPENAI_API_KEY", form.key("openai"), now.openai_key or NOTHING),
        "tavily_api_key": fields.setting_box("TAVILY_API_KEY", form.key("tavily"), now.tavily_key or NOTHING),
    }
    typed = {name: value for name, value in typed.items() if value}
    trial = Services.chosen(project.services | typed | {"offline": False})
    place = st.container()
    typed["offline"] = st.toggle(
        "Stay offline, even with keys", project.services["offline"], key=form.key("offline")
    )
    is_saved = fields.actions().button("Use these", type="primary", key="save")
    if trial.openai_key:
        with place, st.spinner("Asking for the list of models"):
            listed = session.memo("models", trial.openai_key, lambda: _models(trial))
        names = [*dict.fromkeys([now.model, *(listed if isinstance(listed, list) else ())])]
        typed["openai_model"] = place.selectbox(
            "Model", names, key=form.key("model"), accept_new_options=True
        )
        if isinstance(listed, str):
            fields.say("models", listed)
    if is_saved:
        project.use_services(typed)
        preview.done(session, form)


def _models(services: Services) -> list[str] | str:
    try:
        return services.models()
    except ForkpointError as error:
        return str(error)
