"""What crosses between the two processes: odd values come back equal, and a bad line is refused."""

import dataclasses
import io
import random

import pytest

import odd_records
from forkpoint.errors import ForkpointError
from forkpoint.service import wire
from forkpoint.service.channel import EVERY_REQUEST, Channel
from forkpoint.service.records import Folds, Place
from forkpoint.service.requests.opening import Answered, Asked, Ready, Refused


def replies_in(data):
    return [*Channel(io.BytesIO(data), io.BytesIO()).replies()]


def line_of(record):
    return wire.encode(record) + b"\n"


def test_every_kind_of_record_comes_back_as_it_was_sent():
    chance = random.Random(1)
    for kind in odd_records.kinds() * 3:
        sent = Answered(7, odd_records.record(kind, chance))
        assert not wire.misfit(sent.reply)
        # NaN is not equal to itself.
        assert repr(replies_in(line_of(sent))) == repr([sent])


def test_a_very_long_line_crosses_whole():
    sent = Answered(1, "é\n" * 2**20)
    assert replies_in(line_of(sent) * 2) == [sent, sent]


def test_what_json_cannot_hold_is_refused_by_the_sender():
    deep = []
    for _ in range(100_000):
        deep = [deep]
    for value, cause in ((10**5000, "too large"), (deep, "nested too deeply")):
        with pytest.raises(ForkpointError, match=cause):
            wire.encode(Answered(1, value))


def test_a_damaged_line_gives_one_record_and_spoils_no_later_one():
    chance, after = random.Random(2), Answered(8, "fine")
    for kind in odd_records.kinds() * 3:
        line = odd_records.damaged(wire.encode(Answered(7, odd_records.record(kind, chance))), chance)
        first, second = replies_in(line + b"\n" + line_of(after))
        assert isinstance(first, Answered) or "cannot be read" in first.text
        assert second == after


@pytest.mark.parametrize(
    ("line", "number", "cause"),
    [
        (wire.encode(Answered(7, Place("t")))[:-9], 7, "cannot be read"),
        (wire.encode(Answered(7, "cut"))[:-4] + wire.encode(Answered(8, None)), EVERY_REQUEST, "Expecting"),
        (wire.encode(Answered(7, {"\0": "Nonesuch"})), 7, "it names no 'Nonesuch'"),
        (wire.encode(Answered([7], None)), EVERY_REQUEST, "`Answered.number` has the type list"),
        (wire.encode(Refused(7, "GoneError", "text", None)), 7, "`Refused.details` has the type NoneType"),
        (wire.encode(Asked(7, Ready())), 7, "Asked was not expected"),
        (b"[" * 100_000, EVERY_REQUEST, "recursion"),
        (b"\xff\0", EVERY_REQUEST, "cannot be read"),
        (b"null", EVERY_REQUEST, "NoneType was not expected"),
    ],
    ids=range(9),
)
def test_a_bad_line_is_refused_to_the_request_that_waits_for_it(line, number, cause):
    (refusal,) = replies_in(line + b"\n")
    assert refusal.number == number
    assert cause in refusal.text


def test_an_ill_typed_field_is_named():
    assert wire.misfit(Folds(flipped=("a", 1))) == "`Folds.flipped` has the type int, not str"
    assert "`Place.thread`" in wire.misfit(dataclasses.replace(Place("t"), thread=None))
