"""An app that runs as a script stores its classes under `__main__`, and must get them back so."""

import subprocess
import sys
from pathlib import Path

import pytest

from forkpoint import ForkpointError

APP = """
import enum, sys
from dataclasses import dataclass
from typing import TypedDict

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from pydantic import BaseModel

class Speed(enum.Enum):
    SLOW = 1
    FAST = 2

class Order(BaseModel):
    total: int

@dataclass
class Parcel:
    order: Order
    speed: Speed

class State(TypedDict):
    order: Order
    parcel: Parcel
    said: str

def ship(state):
    parcel = state["parcel"]
    assert (type(state["order"]), type(parcel), type(parcel.order)) == (Order, Parcel, Order)
    return {"said": f"{parcel.order.total} {parcel.speed is Speed.FAST}"}

builder = StateGraph(State).add_node("take", lambda state: {"order": Order(total=1)})
builder.add_node("pack", lambda state: {"parcel": Parcel(state["order"], Speed.FAST)}).add_node(ship)
builder.add_edge(START, "take").add_edge("take", "pack").add_edge("pack", "ship")
graph = builder.compile(interrupt_before=["take", "pack"])

if __name__ == "__main__":
    address, thread, times = sys.argv[1:]
    config = {"configurable": {"thread_id": thread}}
    with (PostgresSaver if "://" in address else SqliteSaver).from_conn_string(address) as saver:
        saver.setup()
        graph.checkpointer = saver
        for _ in range(int(times)):
            result = graph.invoke(None if saver.get_tuple(config) else {"said": ""}, config)
    print(result["said"])
"""


@pytest.fixture
def script(request, monkeypatch):
    """Writes the app under a name. Gives a function that invokes it so many times on a thread."""
    monkeypatch.setattr(sys, "path", [*sys.path])

    def write(name, address):
        Path(name).write_text(APP)

        def invoke(thread, times):
            done = subprocess.run(
                [sys.executable, name, address, thread, str(times)], capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr
            return done.stdout.strip()

        return invoke

    return write


@pytest.mark.parametrize(("store", "name"), [("sqlite", "shipping.py"), ("postgres", "ship-it.py")])
def test_edited_and_new_objects_are_the_scripts_own_classes(script, debug, request, store, name):
    address = "app.sqlite" if store == "sqlite" else request.getfixturevalue("new_database")()
    invoke = script(name, address)
    invoke("t", 2)
    edited = debug(f"{name}:graph", address).thread("t").snapshot().edit({"order": {"total": 7}})
    edited.run(single_step=True).apply_to_source().confirm()
    assert invoke("t", 1) == "7 True"


def test_another_thread_may_tell_a_classs_module_and_nothing_is_guessed(script, debug):
    invoke = script("packing.py", "app.sqlite")
    invoke("t", 1)
    taken = debug("packing.py:graph", "app.sqlite").thread("t").snapshot().run()
    with pytest.raises(ForkpointError, match="under which module your app knows"):
        taken.apply_to_source()
    invoke("other", 2)
    taken.apply_to_source().confirm()
    assert invoke("t", 1) == "1 True"
