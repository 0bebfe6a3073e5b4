"""Times the Python interface and its baselines. Each side runs in a fresh process, so both start cold."""

import json
import re
import resource
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from shapes import MAIN, SHAPES, THREAD

SAMPLES = 9


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median(work, items):
    return statistics.median(seconds(lambda item=item: work(item)) for item in items)


def peak_megabytes():
    if sys.platform == "linux":
        # There, `getrusage` starts from the peak of the process that started this one.
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _spread(items):
    """Evenly over the second half of the thread, where states are largest."""
    half = items[len(items) // 2 :]
    return half[:: max(len(half) // SAMPLES, 1)]


def _questions(shape):
    """A condition, the same in Python, a text, and a path that was last written near the start."""
    if shape.is_chat:
        return (
            "len(messages) > 10",
            lambda values: len(values.get("messages", ())) > 10,
            "turn3.",
            "messages[0]",
        )
    return (
        "n > 5",
        lambda values: values.get("n", 0) > 5,
        "turn3",
        "goal" if "chain" not in shape.graph else "n",
    )


def _change(shape, values):
    if not shape.is_chat:
        return {"n": values["n"] + 1}
    return {
        "messages": [
            *values["messages"][:-1],
            values["messages"][-1].model_copy(update={"content": "Changed"}),
        ]
    }


def forkpoint_side(name, address):
    from forkpoint import Debugger

    shape = SHAPES[name]
    condition, _, text, path = _questions(shape)
    with tempfile.TemporaryDirectory() as folder:

        def cold(work):
            with Debugger(shape.compiled, address, folder) as debugger:
                return seconds(lambda: work(debugger.thread("long")))

        found = {"open": cold(lambda thread: [(step.nodes, step.summary) for step in thread.timeline()])}
        found["memory"] = peak_megabytes()
        found["find"], found["search"] = cold(lambda t: t.find(condition)), cold(lambda t: t.search(text))
        found["blame"] = cold(lambda thread: thread.snapshot().blame(path))
        with Debugger(shape.compiled, address, folder) as debugger:
            thread = debugger.thread("long")
            steps = _spread([step.id for step in thread.timeline() if step.kind == "loop"])
            found["step"] = median(
                lambda key: [(c.before, c.after) for c in thread.snapshot(key).diff()], steps
            )
            if name == MAIN:
                end, middle = thread.snapshot(), thread.snapshot(steps[0])
                import pandas  # noqa: F401 (its import is no part of the work)

                found["compare"], found["totals"] = (
                    seconds(lambda: middle.compare(end)),
                    seconds(thread.totals),
                )
                found["watch"] = seconds(lambda: thread.watch("len(messages)"))
                found["export"] = seconds(lambda: thread.export(f"{folder}/export"))
            edits = [(snapshot, _change(shape, snapshot.values)) for snapshot in map(thread.snapshot, steps)]
            found["preview"] = median(lambda edit: edit[0].edit(edit[1], preview=True), edits)
            found["save"] = median(lambda edit: edit[0].edit(edit[1]), edits)
    return found


def langgraph_side(name, address):
    from langgraph.types import Overwrite

    from data import saver_at

    shape = SHAPES[name]
    holds = _questions(shape)[1]
    with saver_at(address) as saver:
        graph, history = shape.compiled.copy({"checkpointer": saver}), []
        found = {"open": seconds(lambda: history.extend(graph.get_state_history(THREAD)))}
        found["memory"] = peak_megabytes()
        found["find"] = found["open"] + seconds(lambda: [each for each in history if holds(each.values)])
        # Generous to the baseline: nothing is counted for looking through the states it has read.
        found |= dict.fromkeys(("search", "blame", "compare", "totals", "watch", "export"), found["open"])
        steps = _spread([each for each in history[::-1] if each.metadata["source"] == "loop"])
        due = {each.config["configurable"]["checkpoint_id"]: each.next for each in history}
        del history[:]
        found["step"] = median(
            lambda each: [graph.get_state(each.config), graph.get_state(each.parent_config)], steps
        )
        made = []

        def update(snapshot):
            change = {
                k: Overwrite(v) if shape.is_chat else v for k, v in _change(shape, snapshot.values).items()
            }
            node = due[snapshot.parent_config["configurable"]["checkpoint_id"]][0]
            made.append(graph.update_state(snapshot.config, change, node)["configurable"]["checkpoint_id"])

        found["preview"] = found["save"] = median(update, steps)
    if not address.startswith("postgresql"):
        with closing(sqlite3.connect(address)) as connection, connection:
            connection.execute(
                "DELETE FROM checkpoints WHERE thread_id = 'long' AND checkpoint_id >= ?", [min(made)]
            )
            connection.execute("DELETE FROM writes WHERE task_path LIKE '~\\_\\_interrupt%' ESCAPE '\\'")
    return found


def runs(name, _):
    """The shape's own work, by Forkpoint and by LangGraph with `SqliteSaver` and sync durability."""
    from data import saver_at
    from forkpoint import Debugger

    shape = SHAPES[name]

    class AsGraph:
        snapshot = None

        def invoke(self, input, config, **_):
            self.snapshot = self.snapshot.run(input) if self.snapshot else debugger.start(input)
            assert self.snapshot.status.name == "done"

    found = {"ours": [], "theirs": []}
    for _ in range(1 if name == MAIN else 3):
        with tempfile.TemporaryDirectory() as folder, saver_at(f"{folder}/plain.sqlite") as saver:
            found["theirs"].append(seconds(lambda: shape.fill(shape.compiled.copy({"checkpointer": saver}))))
            with Debugger(shape.compiled.with_config(recursion_limit=100_000), None, folder) as debugger:
                found["ours"].append(seconds(lambda: shape.fill(AsGraph())))
    return {side: statistics.median(times) for side, times in found.items()}


def first_page(_, address):
    from forkpoint import Debugger

    def once(_):
        with Debugger(None, address, folder) as debugger:
            assert len([thread.overview() for thread in debugger.threads(limit=25)]) == 25

    with tempfile.TemporaryDirectory() as folder:
        return median(once, range(SAMPLES))


def in_own_process(function, name, address=""):
    command = [sys.executable, __file__, function.__name__, name, address]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
