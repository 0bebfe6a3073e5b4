"""Makes a small file of each kind that Forkpoint reads, damages copies by a seed, and uses them."""

import itertools
import random
import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.sqlite import SqliteStore
from langgraph.types import interrupt

from forkpoint import Debugger, Suite

FILES = {
    "source": "app.sqlite",
    "workspace": "workspace/workspace.sqlite",
    "index": "workspace/index/*.sqlite",
    "export": "thread.forkpoint",
    "repacked export": "thread.forkpoint",
    "suite": "suite.json",
    "store": "store.sqlite",
}


class State(MessagesState):
    count: int


def greet(state):
    return {"messages": [AIMessage("Welcome")], "count": state["count"] + 1}


def confirm(state):
    if state["count"] < 0:
        raise ValueError("too few")
    return {"messages": [AIMessage(interrupt("Sure?"))]}


def _graph(saver=None):
    inner = StateGraph(State).add_node(greet).add_edge(START, "greet").compile()
    builder = StateGraph(State).add_node("inner", inner).add_node(confirm)
    return builder.add_edge(START, "inner").add_edge("inner", "confirm").compile(saver)


graph = _graph()


def make(folder):
    folder.mkdir()
    with SqliteSaver.from_conn_string(str(folder / FILES["source"])) as saver:
        config = {"configurable": {"thread_id": "t"}, "metadata": {"user": "bob"}}
        _graph(saver).invoke({"messages": ["Hello"], "count": 1}, config, durability="sync")
    with SqliteStore.from_conn_string(str(folder / FILES["store"])) as store:
        store.setup()
        for number in range(3):
            store.put(("users", "bob"), f"fact {number}", {"likes": ["tea", number]})
    with Debugger(graph, folder / FILES["source"], folder / "workspace") as debugger:
        thread = debugger.thread("t")
        thread.configure(configurable={"tone": "dry"})
        debugger.allow_tools("pay")
        debugger.save_suite(folder / FILES["suite"], "inner")
        thread.snapshot().edit({"count": -1}).run().set_note("Fails here")
        thread.export(folder / FILES["export"])
        debugger.overview()
    # A workspace's first opening tests LangGraph, which each copy need not repeat.
    Debugger(graph, None, folder / "new").close()


def damage(data, chance):
    """Most of a small database is unused zeros, so the damage goes where something is stored."""
    data = bytearray(data)
    used = [*itertools.compress(range(len(data)), data)]
    at, size = chance.choice(used), chance.choice([2, 8, 64])
    match chance.choice(["bit", "bits", "bits", "noise", "zeros", "cut"]):
        case "bit":
            data[at] ^= 1 << chance.randrange(8)
        case "bits":
            for each in chance.sample(used, 6):
                data[each] ^= 1 << chance.randrange(8)
        case "noise":
            data[at : at + size] = chance.randbytes(size)
        case "zeros":
            data[at : at + size] = bytes(size)
        case "cut":
            del data[at:]
    return bytes(data)


def damaged_copy(original, folder, kind, seed):
    """Gives the damaged file."""
    shutil.copytree(original, folder)
    (path,) = folder.glob(FILES[kind])
    data, chance = path.read_bytes(), random.Random(f"{kind} {seed}")
    if kind == "repacked export":
        # Its checksum would catch all other damage before a value is read.
        header, _, packed = data.partition(b"\n")
        path.write_bytes(header + b"\n" + zlib.compress(damage(zlib.decompress(packed), chance)))
    else:
        path.write_bytes(damage(data, chance))
    return path


def change(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(sql)


def _read(snapshot):
    return snapshot.values, snapshot.next, snapshot.status, snapshot.tasks, snapshot.note, snapshot.diff()


def _uses_of_thread(thread, folder, has_graph):
    return [
        lambda: (thread().status, thread().updated, thread().branch_names()),
        lambda: [_read(thread().snapshot(step.id)) for step in thread().timeline()],
        lambda: [_read(thread().snapshot(step.id)) for step in thread().steps_of("inner:greet")],
        lambda: (thread().search("welcome"), thread().find("count > 1"), thread().snapshot().blame("count")),
        lambda: thread().export(folder / "again.forkpoint"),
        lambda: has_graph and thread().snapshot().edit({"count": 7}).values,
    ]


def _uses_of_index(debugger):
    return [
        lambda: [each.status for each in debugger.threads("status:paused user:bob node:inner")],
        lambda: (debugger.threads("where:count > 1"), debugger.overview()),
    ]


def use(kind, folder, has_graph, attempt):
    """Lists, opens, diffs, searches, filters, exports and edits. Each goes through `attempt`."""
    own, path = graph if has_graph else None, Path(folder, FILES[kind])
    if kind == "suite":
        if suite := attempt(lambda: Suite(path, graph)):
            with suite:
                attempt(lambda: [(str(task), task.check()) for task in suite.tasks])
        return
    source, store = folder / FILES["source"], path if kind == "store" else None
    is_export = kind.endswith("export")
    workspace = folder / ("workspace" if kind in ("workspace", "index") else "new")
    debugger = attempt(
        lambda: Debugger(graph if store else own, path if is_export else source, workspace, store=store)
    )
    if debugger is None:
        return
    with debugger:
        if store:
            uses = [lambda: debugger.thread("t").snapshot().store()]
        elif kind == "index":
            uses = _uses_of_index(debugger)
        else:
            uses = [
                lambda: [each.overview() for each in debugger.threads()],
                lambda: debugger.threads("welcome"),
                *_uses_of_index(debugger),
                *_uses_of_thread(lambda: debugger.thread("t"), folder, has_graph),
                lambda: debugger.allowed_tools,
            ]
        for each in uses:
            attempt(each)
