"""Counts the queries that the page's poll makes of a third-party saver, with one thread open."""

import tempfile

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver

from agents import crowd
from forkpoint import Debugger
from forkpoint.service.requests.threads import TakePulse
from forkpoint.service.service import Service
from servers import wait_until
from table import cell, row

THREADS = 20


class LikeMongo(BaseCheckpointSaver):
    """Lists as `MongoDBSaver` does: newest first, in one query and one more for each checkpoint's writes."""

    def __init__(self, inner):
        super().__init__()
        self.inner, self.queries = inner, []

    def list(self, config, *, limit=None):
        rows = sorted(self.inner.list(config), key=lambda saved: saved.checkpoint["id"], reverse=True)[:limit]
        self.queries.append(1 + len(rows))
        return iter(rows)


def main(stage):
    crowd.write(inner := InMemorySaver(), THREADS)
    saver, pulses = LikeMongo(inner), []

    def queries(work):
        saver.queries.clear()
        work()
        return sum(saver.queries)

    whole = queries(lambda: saver.list(None))
    with tempfile.TemporaryDirectory() as workspace, Debugger(crowd.graph, saver, workspace) as debugger:
        engine = Service(debugger)

        def poll():
            return queries(lambda: pulses.append(engine.ask(TakePulse("t3", 26))))

        counts = {"the first poll": poll(), "an idle poll": poll()}
        app = crowd.graph.copy({"checkpointer": inner})
        app.update_state({"configurable": {"thread_id": "t0"}}, {"messages": [("user", "Thanks")]})
        # After slow polls the engine rests, so it may be a later one that looks.
        counts["the poll that sees a write"] = wait_until(
            lambda: poll() and pulses[-1] != pulses[0] and sum(saver.queries)
        )
    for work, count in counts.items():
        shown = cell(count, whole, show=lambda number: f"{number} queries")
        row(work, f"like MongoDB, {THREADS} threads", f"`list`: {whole} queries", "", "", shown, "")
