"""What a fork records is stored as format 1 has it, whatever becomes of the classes that hold it."""

import pytest
from langgraph.types import Send

from forkpoint.errors import DamagedError
from forkpoint.history import plans
from forkpoint.history.plans import ForkRecord, Plan, Work
from forkpoint.values.codec import Codec

SEND = Send("work", {"n": 1})
FORMAT_1 = {
    "request": {"node": "work", "update": {"x": 1}},
    "makers": ("split",),
    "work": [
        ["__pregel_tasks", SEND, "split", "router", False],
        ["branch:to:sum", None, "work", "edge", True],
    ],
    "done": (("work", SEND),),
    "held": ["~__pregel_push, 0000000000, False"],
    "after_held": ["sum"],
}
RECORD = ForkRecord(
    request={"node": "work", "update": {"x": 1}},
    plan=Plan(
        makers=("split",),
        work=(
            Work(channel="__pregel_tasks", value=SEND, by="split", reason="router"),
            Work(channel="branch:to:sum", value=None, by="work", reason="edge", held=True),
        ),
        done=(("work", SEND),),
    ),
    held=("~__pregel_push, 0000000000, False",),
)


def test_a_record_is_read_and_written_in_format_1():
    codec = Codec()
    stored = codec.dump(FORMAT_1, tuples=True)
    assert plans.decode(stored, codec.packed) == RECORD
    assert plans.encode(RECORD, codec) == stored


@pytest.mark.parametrize(
    "damage",
    [
        {"request": 1},
        {"work": 1},
        {"work": [[1]]},
        {"work": [["a", None, "b", "why", False]]},
        {"held": [[]]},
    ],
)
def test_a_damaged_record_is_called_so(damage):
    codec = Codec()
    with pytest.raises(DamagedError, match="is damaged"):
        plans.decode(codec.dump(FORMAT_1 | damage), codec.packed)
