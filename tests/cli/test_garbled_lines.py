"""A bad line between a front and a real engine fails a request, and both go on."""

import contextlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import odd_records
from forkpoint.errors import ForkpointError
from forkpoint.service import wire
from forkpoint.service.records import Place
from forkpoint.service.requests.opening import Asked, Opening, Ready
from forkpoint.service.requests.overview import ReadOverview
from forkpoint_ui.engines.process import EngineProcess


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    with contextlib.closing(EngineProcess(Opening(None, "counter", None, str(folder)))) as process:
        yield process


def ask(engine, request):
    """Fails where it would hang."""
    return ThreadPoolExecutor(1).submit(engine.ask, request).result(120)


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        (ReadOverview(10**5000), "too large"),
        (ReadOverview(["status"]), "`ReadOverview.search` has the type list, not str"),
        (ReadOverview({"\0": "Nonesuch"}), "it names no 'Nonesuch'"),
        (Place("t"), "a Place is no request"),
    ],
    ids=range(4),
)
def test_a_bad_request_is_refused(engine, request_, words):
    with pytest.raises(ForkpointError, match=words):
        ask(engine, request_)
    assert ask(engine, Ready()) is None


def test_a_request_whose_line_is_cut_anywhere_is_refused(engine, monkeypatch):
    encode, chance = wire.encode, random.Random(3)
    with monkeypatch.context() as patched:
        patched.setattr(wire, "encode", lambda record: encode(record)[: -chance.randrange(1, 60)])
        for _ in range(50):
            with pytest.raises(ForkpointError, match="cannot be read"):
                ask(engine, Ready())
    assert ask(engine, Ready()) is None


def test_the_engine_outlives_damaged_lines(engine):
    chance = random.Random(4)
    for _ in range(300):
        engine._channel._write(odd_records.damaged(wire.encode(Asked(10**6, Ready())), chance) + b"\n")
    # A line without a number fails whatever waits at that moment.
    for _ in range(300):
        with contextlib.suppress(ForkpointError):
            ask(engine, Ready())
    assert ask(engine, Ready()) is None
