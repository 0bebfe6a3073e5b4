"""Keys and passwords reach neither the workspace nor an export, whatever holds them."""

import enum
import zlib
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, TypedDict

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from pydantic import BaseModel, SecretBytes, SecretStr

from forkpoint import ForkpointError
from forkpoint.values.codec import Codec
from forkpoint.values.plain import plain
from forkpoint.values.secrets import MASK, is_secret, left_out, scrub, storable_metadata
from forkpoint.workspace.redacting import redacted
from graphs import before, build

KEY = "hunter2-of-the-vendor"


@dataclass(slots=True)
class Slots:
    api_key: str


@dataclass
class Nested:
    vendor: Any


class Model(BaseModel):
    vendor: SecretStr


class Pair(NamedTuple):
    password: str


class Client:
    __slots__ = ("_api_key", "itself")

    def __init__(self):
        self._api_key, self.itself = KEY, self


HOLDERS = {
    "SecretStr": {"vendor": SecretStr(KEY)},
    "SecretBytes": {"vendor": SecretBytes(KEY.encode())},
    "model": Model(vendor=KEY),
    "slots": Slots(KEY),
    "nested": Nested(Nested(Slots(KEY))),
    "list": {"api_keys": ["another-key-of-theirs", KEY]},
    "list of keys": {"vendor_keys": [KEY]},
    "list of dicts": {"vendors": [{"name": "a", "token": KEY}]},
    "set": {"vendors": {SecretStr(KEY)}},
    "named tuple": {"vendor": Pair(KEY)},
    "namespace": SimpleNamespace(secret=KEY),
    "client": {"client": Client()},
    "address": {"dsn": f"postgresql://u:{KEY}@db/x"},
    "header": {"headers": {"Authorization": f"Bearer {KEY}"}},
}


def exported(thread):
    return zlib.decompress(thread.export("t.forkpoint").read_bytes().partition(b"\n")[2])


def stored():
    return b"".join(file.read_bytes() for file in Path("workspace").iterdir())


def refuses(state):
    raise RuntimeError(f"401 for {KEY}")


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_context_key_is_masked_whatever_holds_it(debug, holder):
    failed = debug(build("start>a", {"a": refuses}).compile()).start({"x": 0}, context=HOLDERS[holder])
    assert f"401 for {MASK}" in failed.error
    assert KEY.encode() not in failed.traceback.encode() + exported(failed.thread) + stored()


@pytest.mark.parametrize("known_from", ["its form", "metadata", "environment", "context"])
def test_a_key_in_the_apps_own_error_is_not_exported(app, debug, monkeypatch, known_from):
    key = "sk-live-0123456789abcdefghij" if known_from == "its form" else KEY

    def fails(state):
        raise RuntimeError(f"401 for {key}")

    own = app(build("start>sub", {"sub": build("start>a", {"a": fails}).compile()}).compile())
    own.config["configurable"] |= {"api_key": key} if known_from == "metadata" else {}
    monkeypatch.setenv("VENDOR_TOKEN", key if known_from == "environment" else "")
    with pytest.raises(RuntimeError):
        own.run({"x": 0})
    context = {"token": key} if known_from == "context" else None
    thread = debug(own.graph, own.path, context=context).thread("t")
    failed = thread.snapshot()
    assert key not in f"{failed.error} {failed.status} {failed.tasks}"
    assert key.encode() not in exported(thread)
    assert f"401 for {MASK}" in debug(workspace="colleague").import_thread("t.forkpoint").snapshot().error
    thread.snapshot().edit({"x": 1})
    assert key.encode() not in stored()


def test_a_redacted_call_keeps_its_types_and_all_that_is_no_secret():
    codec = Codec()
    call = {
        "input": {"page_token": "p2", "to": ("a", KEY)},
        "output": ToolMessage(f"used {KEY}", tool_call_id="1"),
    }
    assert codec.fresh(redacted(codec, call, [KEY])) == {
        "input": {"page_token": "p2", "to": ("a", MASK)},
        "output": ToolMessage(f"used {MASK}", tool_call_id="1"),
    }
    assert KEY.encode() not in redacted(codec, {"input": [Model(vendor=KEY)]}, [])[1]


class Vault(TypedDict, total=False):
    held: Any
    log: list


class Licence(SecretStr):
    pass


class SortKey(enum.Enum):
    NAME = "name"


class OnlyPickled:
    def __init__(self):
        self.key = SecretStr(KEY)


@pytest.mark.parametrize("has_graph", [True, False])
@pytest.mark.parametrize("secret", [SecretStr(KEY), Model(vendor=KEY), Licence(KEY), OnlyPickled()], ids=type)
def test_a_secretstr_in_state_is_not_exported(app, debug, secret, has_graph):
    own = app(build("start>a", state=Vault).compile())
    own.graph.checkpointer.serde = JsonPlusSerializer(pickle_fallback=True)
    own.run({"held": [secret, "Secret Santa", SortKey.NAME]})
    assert KEY.encode() not in exported(debug(own.graph if has_graph else None, own.path).thread("t"))
    imported = debug(workspace="colleague").import_thread("t.forkpoint").snapshot()
    _, text, member = plain(imported.values["held"])
    assert (text, "name" in str(member)) == ("Secret Santa", True)


class Declared(BaseModel):
    vendor: SecretStr
    log: list = []


def test_text_in_a_field_that_is_declared_secret_is_not_exported(app, debug):
    own = app(build("start>a a>b", state=Declared).compile())
    own.run({"vendor": KEY})
    end = debug(own.graph, own.path).thread("t").snapshot()
    before(end, "b").act_as("b", {"vendor": KEY + "2"}).edit({"vendor": KEY + "3"})
    assert KEY.encode() not in exported(end.thread)


def test_a_run_on_an_import_never_gets_the_mask_for_the_secret(debug):
    graph = build("start>a", {"a": lambda s: {"log": [s["held"].get_secret_value()]}}, Vault).compile()
    paused = debug(graph).start({"held": SecretStr(KEY)}, pause_before=["a"])
    imported = (
        debug(graph, workspace="colleague").import_thread(paused.thread.export("t.forkpoint")).snapshot()
    )
    with pytest.raises(ForkpointError, match="that an export left out"):
        imported.run()
    assert imported.edit({"held": "mine"}).run().values["log"] == ["mine"]


def test_a_context_key_is_masked_in_recorded_tool_calls(debug):
    @tool
    def fetch(url: str, headers: dict) -> str:
        """Fetch a page."""
        return f"fetched with {headers['x-vendor']}"

    def node(state, runtime):
        key = runtime.context["vendor"].get_secret_value()
        fetch.invoke({"url": f"http://127.0.0.1:9/?k={key}", "headers": {"x-vendor": key}})

    end = debug(build("start>a", {"a": node}).compile()).start({"x": 0}, context={"vendor": SecretStr(KEY)})
    (call,) = end.calls()
    assert (call.input["headers"], call.output) == ({"x-vendor": MASK}, f"fetched with {MASK}")
    assert KEY.encode() not in exported(end.thread) + stored()


@pytest.mark.parametrize("name", ["tenant_key", "tenantKey", "TENANT-KEY", "customer_key", "routing_key"])
def test_a_key_that_only_identifies_something_is_no_secret(name):
    assert not is_secret(name, "acme-corporation-eu-west-1")
    assert is_secret(name, "sk-live-0123456789abcdefghij")


def test_what_is_left_out_is_known_on_forks_and_in_imports(app, debug):
    own = app(build("start>a a>b").compile())
    own.config["configurable"] |= {"vendor_key": KEY, "tenant_key": "acme-corporation-eu-west-1"}
    own.run({"x": 0})
    edited = before(debug(own.graph, own.path).thread("t").snapshot(), "b").edit({"x": 1}).edit({"x": 2})
    imported = debug(workspace="colleague").import_thread(edited.thread.export("t.forkpoint"))
    for snapshot in (edited, imported.snapshot(edited.id), imported.snapshot(imported.timeline()[1].id)):
        assert left_out(snapshot.metadata) == ["vendor_key"]
        assert snapshot.metadata["tenant_key"] == "acme-corporation-eu-west-1"
    assert left_out({"db": {"password": "x"}, "lang": "de", "token": None, "api_key": ""}) == ["db"]
    assert storable_metadata({"step": 1}) == {"step": 1}


def test_a_short_secret_is_masked_only_as_a_whole_word():
    assert scrub("pin 4711 in order 147112", ["4711"]) == f"pin {MASK} in order 147112"
    assert scrub(repr(ValueError("bad a\\b-c\\d-e")), ["a\\b-c\\d-e"]) == f"ValueError('bad {MASK}')"


UNKNOWN = "a1b2c3d4e5f6a7b8c9d0e1f2a3b4c5d6e7f"


@pytest.mark.parametrize(
    "text",
    [
        "headers={'x-api-key': '%s'}",
        'body {"clientSecret":"%s"}',
        "OPENAI_API_KEY=%s",
        "Authorization: Basic %s",
        "403 for url 'http://127.0.0.1/v1/models?key=%s&alt=sse'",
        "API key not valid: AIza%s",
        "bad credentials ghp_%s",
    ],
)
def test_a_key_that_only_the_apps_error_holds_is_masked(debug, app, text):
    def fail(state):
        raise ValueError(text % UNKNOWN)

    own = app(build("start>a", {"a": fail}).compile())
    with pytest.raises(ValueError, match=UNKNOWN):
        own.run({"x": 0})
    thread = debug(own.graph, own.path).thread("t")
    for error in (thread.snapshot().error, thread.snapshot().run().error):
        assert MASK in error and UNKNOWN not in error
    assert UNKNOWN.encode() not in zlib.decompress(thread.export("out").read_bytes().partition(b"\n")[2])


@pytest.mark.parametrize(
    "text",
    [
        "Client(api_key=settings.openai_api_key_v2)",
        "KeyError: 'api_key'",
        "token: unexpected end of input",
        f"request_id={UNKNOWN}, tenant_key={UNKNOWN}, max_tokens: 4096",
    ],
)
def test_what_only_speaks_of_keys_stays_readable(text):
    assert scrub(text) == text
