"""What a run is given: its input, context and `configurable` values, and the demos' services."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from forkpoint.demos.services import Services
from forkpoint.errors import ForkpointError
from forkpoint.graphs import schema
from forkpoint.graphs.schema import NOTHING, Field
from forkpoint.pregel import layout
from forkpoint.service import boxes
from forkpoint.service.handlers.focus import branch_end
from forkpoint.service.handlers.results import refuse_passing_over
from forkpoint.service.handlers.runs import options_of, state_of
from forkpoint.service.records import Place
from forkpoint.service.requests.boxes import Boxes, Typed
from forkpoint.service.requests.runs import RunState
from forkpoint.service.requests.settings import (
    ConfigureThread,
    ForgetSecrets,
    InputOffer,
    ListModels,
    OfferInput,
    OfferServices,
    OfferSettings,
    RestoreSecrets,
    SendInput,
    ServicesOffer,
    SettingsOffer,
    StartThread,
    TypedInput,
    TypedSettings,
    UseServices,
)
from forkpoint.service.service import Service, handles
from forkpoint.travel import restoring
from forkpoint.travel.settings import Settings, field_names
from forkpoint.values.plain import parts_of


@dataclass(frozen=True)
class _Offered:
    """The settings that a form starts from."""

    now: Settings
    declared: dict[str, Field]
    required: list[str]
    context: dict[str, Any]
    """The values that are set, without the graph's defaults."""
    configurable: dict[str, Any]

    def shown(self, name: str) -> Any:
        """In the context's box of this name."""
        return self.context.get(name, self.declared[name].default if name in self.declared else NOTHING)


def _offered(service: Service, place: Place | None, without: Sequence[str] = ()) -> _Offered:
    now = service.snapshot(place).settings() if place else Settings()
    program = service.opened.history(place.thread).program if place else service.opened.program
    declared, required = dict[str, Field](), list[str]()
    if program:
        graph = program.graph
        names = field_names(graph.context_schema)
        declared = {field.name: field for field in schema.context_fields(graph) if field.name in names}
        required = sorted(restoring.required_names(graph.context_schema))
    known = held if isinstance(held := parts_of(now.context), Mapping) else {}
    context = {name: value for name, value in known.items() if name in declared or not declared}
    own = dict.fromkeys(now.lacking.configurable, NOTHING) | {**now.configurable}
    others = {name: value for name, value in own.items() if name not in {*without, *declared, *context}}
    return _Offered(now, declared, required, context, others)


@handles
def offer_settings(service: Service, request: OfferSettings) -> SettingsOffer:
    offered = _offered(service, request.place, request.without)
    declared = offered.declared
    return SettingsOffer(
        context=tuple(
            boxes.setting_box(name, offered.shown(name), declared.get(name))
            for name in declared or offered.context
        ),
        configurable=tuple(boxes.setting_box(name, value) for name, value in offered.configurable.items()),
        needs_context=bool(offered.required),
        lacking=str(replace(offered.now.lacking, store=False)),
        in_memory=service.opened.thread_settings.in_memory(request.place.thread) if request.place else (),
    )


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not NOTHING}


def _context(typed: Sequence[Typed], offered: _Offered) -> dict[str, Any]:
    context = {**offered.context}
    for each in typed:
        value = boxes.read_setting(each, offered.shown(each.name))
        if each.name in context or value != offered.shown(each.name):
            context[each.name] = value
    return _given(context)


def _configurable(typed: TypedSettings, old: Mapping[str, Any]) -> dict[str, Any]:
    changed = {
        each.name: boxes.read_setting(each, old.get(each.name, NOTHING)) for each in typed.configurable
    }
    more = boxes.read(typed.more)
    if more is not NOTHING and not isinstance(more, dict):
        raise ForkpointError("Configurable values must be a JSON object.")
    return _given({**old, **changed, **(more or {})})


@handles
def configure_thread(service: Service, request: ConfigureThread) -> None:
    offered, has_none = _offered(service, request.place, request.without), request.has_no_context
    now = offered.now
    context = {} if has_none else _context(request.settings.context, offered)
    configurable = _configurable(request.settings, offered.configurable)
    values = context | configurable
    shown = {name: value for name, value in now.values.items() if name in values}
    is_asked = now.lacking.context or now.lacking.configurable
    # Each step keeps the values that its own run had, until the user changes one.
    if not (is_asked or has_none or values != shown):
        return
    if blank := [name for name in offered.required if name not in context and not has_none]:
        raise ForkpointError(f"The graph's context needs `{blank[0]}`. Give it a value.")
    has_context = context or has_none or now.context is not None or now.lacking.context
    thread = service.thread(request.place.thread)
    thread.configure(context=context if has_context else None, configurable=configurable)


@handles
def restore_secrets(service: Service, request: RestoreSecrets) -> None:
    context = _given({each.name: boxes.read_setting(each) for each in request.settings.context})
    typed = Settings(context, _configurable(request.settings, {}))
    if service.opened.thread_settings.restore(request.thread, typed):
        service.opened.forget(request.thread)


@handles
def forget_secrets(service: Service, request: ForgetSecrets) -> None:
    service.opened.thread_settings.forget_secrets(request.thread)
    service.opened.forget(request.thread)


def _input_fields(service: Service) -> tuple[list[Field], str | None]:
    """Also the key that takes the user's message, if there is one."""
    fields = schema.input_fields(service.opened.program.graph)
    return fields, next((field.name for field in fields if field.kind == "messages"), None)


@handles
def offer_input(service: Service, request: OfferInput) -> InputOffer:
    fields, chat = _input_fields(service)
    if fields[0].name == layout.START:
        return InputOffer(Boxes(boxes.value_box("Input", NOTHING, fields[0])), is_whole=True)
    others = [field for field in fields if field.name != chat]
    return InputOffer(boxes.boxes_of("input", {}, others), chat=chat or "")


def _input(service: Service, typed: TypedInput) -> Any:
    fields, chat = _input_fields(service)
    if fields[0].name == layout.START or typed.values.whole:
        value = boxes.read(typed.values.whole)
    else:
        value = boxes.read_parts(typed.values, {})
        if chat and not value:
            value = NOTHING
    if value is NOTHING or value is None:
        raise ForkpointError("Type a message first." if chat else "Give an input first.")
    return value


@handles
def start_thread(service: Service, request: StartThread) -> RunState:
    context = _context(request.settings.context, _offered(service, None))
    configurable = _configurable(request.settings, {}) | ({"offline": True} if request.is_offline else {})
    given, options = _input(service, request.input), options_of(request.setup)
    run = service.debugger.launch(
        given, request.thread, options, context=context or None, configurable=configurable
    )
    return state_of(service, run)


@handles
def send_input(service: Service, request: SendInput) -> RunState:
    snapshot = branch_end(service.snapshot(request.place))
    given = _input(service, request.input)
    refuse_passing_over(snapshot._point, given)
    run = snapshot.launch(given, options_of(request.setup))
    return state_of(service, run)


def _live_services(service: Service) -> Services:
    return Services.chosen({**service.opened.thread_settings.defaults.configurable, "offline": False})


@handles
def offer_services(service: Service, request: OfferServices) -> ServicesOffer:
    now = _live_services(service)
    return ServicesOffer(
        openai_key=boxes.setting_box("OPENAI_API_KEY", now.openai_key or NOTHING),
        tavily_key=boxes.setting_box("TAVILY_API_KEY", now.tavily_key or NOTHING),
        has_openai_key=bool(now.openai_key),
        model=now.model,
    )


@handles
def list_models(service: Service, request: ListModels) -> list[str]:
    now = _live_services(service)
    return replace(now, openai_key=request.openai_key or now.openai_key).models()


@handles
def use_services(service: Service, request: UseServices) -> None:
    settings = service.opened.thread_settings
    settings.defaults = replace(settings.defaults, configurable=request.configurable)
    service.opened.forget()
