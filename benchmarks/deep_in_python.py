"""Features on the deep agent through Python, and the nearest thing in plain LangGraph to each."""

import contextlib
import shutil
import tempfile
from pathlib import Path

from langgraph.checkpoint.memory import InMemorySaver

import data
from agents import crowd
from forkpoint import Debugger, Suite
from timing import median_of, seconds

READ, RUN = "t8", "t0"
"""A thread with a subagent that loops, and one with a tool call between two replies."""
TEXT, PATH, CHANGED = "no news", "messages[0].content", "About my order: where 77"
SUITE = [f"t{number}" for number in range(10)]
_SAMPLES = 5


def config_of(thread):
    return {"configurable": {"thread_id": thread}}


def first_call(address):
    """The ids of the snapshots before and after the first model call of `RUN`."""
    with data.saver_at(address) as saver:
        history = [*crowd.graph.copy({"checkpointer": saver}).get_state_history(config_of(RUN))][::-1]
    place = next(number for number, snapshot in enumerate(history) if snapshot.next == ("model",))
    return [snapshot.config["configurable"]["checkpoint_id"] for snapshot in history[place : place + 2]]


class Side:
    """Both sides open the source anew for each measurement, and that counts."""

    def __init__(self, name, address, before, after):
        self.address, self.before, self.after = address, before, after
        self.resources = contextlib.ExitStack()
        self.suite = Path(self.resources.enter_context(tempfile.TemporaryDirectory()), "shop.suite.json")

    def _once(self, work):
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
            return seconds(lambda: work(stack.enter_context(Debugger(crowd.graph, self.address, folder))))

    def _ours(self, work, thread):
        return median_of(_SAMPLES, lambda: self._once(lambda debugger: work(debugger.thread(thread))))

    def opening(self):
        return self._ours(lambda thread: thread.snapshot(), READ)

    def overview(self):
        return self._once(lambda debugger: debugger.overview())

    def prompt(self):
        return self._ours(lambda thread: thread.snapshot(self.after).requests(rebuild=True)[0], RUN)

    def search(self):
        return self._ours(lambda thread: thread.search(TEXT)[0], READ)

    def blame(self):
        return self._ours(lambda thread: thread.snapshot().blame(PATH), READ)

    def edit(self):
        def edit(thread):
            snapshot = thread.snapshot(self.before)
            snapshot.edit(snapshot.changed_at({PATH: CHANGED}))

        return self._ours(edit, RUN)

    def run(self):
        def run(thread):
            assert thread.snapshot(self.before).run().status.name == "done"

        return self._ours(run, RUN)

    def save_suite(self):
        return self._once(lambda debugger: debugger.save_suite(self.suite, threads=SUITE))

    def run_suite(self):
        def run():
            with contextlib.closing(Suite(self.suite, crowd.graph)) as suite:
                assert {verdict.outcome for verdict in suite.check()} == {"same"}

        return seconds(run)

    def _plain_once(self, work):
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
            saver = data.saver_at(shutil.copy(self.address, folder))
            return seconds(lambda: work(crowd.graph.copy({"checkpointer": stack.enter_context(saver)})))

    def _plain(self, work):
        return median_of(_SAMPLES, lambda: self._plain_once(work))

    def _start(self):
        return {"configurable": {"thread_id": RUN, "checkpoint_ns": "", "checkpoint_id": self.before}}

    def listing(self):
        return self._plain_once(lambda graph: sum(1 for _ in graph.checkpointer.list(None)))

    def history(self):
        return self._plain(lambda graph: [*graph.get_state_history(config_of(READ))])

    def state(self):
        return self._plain(lambda graph: graph.get_state(self._start()))

    def update(self):
        def update(graph):
            message = graph.get_state(self._start()).values["messages"][0]
            graph.update_state(self._start(), {"messages": [message.model_copy(update={"content": CHANGED})]})

        return self._plain(update)

    def invoke(self):
        return self._plain(lambda graph: graph.invoke(None, self._start(), durability="sync"))

    def invoke_all(self):
        return seconds(lambda: crowd.write(InMemorySaver(), len(SUITE)))
