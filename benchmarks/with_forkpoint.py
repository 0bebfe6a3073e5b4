"""Each feature through Forkpoint's Python interface. `with_langgraph` has the baselines."""

import contextlib
import functools
import tempfile

import data
from forkpoint import Debugger
from shapes import ASKING, REPEATS, SHAPES
from timing import SAMPLES, median, peak_megabytes, seconds, spread, steady


class Side:
    def __init__(self, name, address):
        self.shape, self.address = SHAPES[name], address
        self.resources = contextlib.ExitStack()

    def _folder(self):
        return self.resources.enter_context(tempfile.TemporaryDirectory())

    def _debugger(self, address=None):
        return Debugger(self.shape.compiled, address or self.address, self._folder())

    def _cold(self, work):
        with self._debugger() as debugger:
            return seconds(lambda: work(debugger.thread("long")))

    def _opened(self, address=None):
        """The thread with its timeline read, as it is once a user has picked a step."""
        thread = self.resources.enter_context(self._debugger(address)).thread("long")
        thread.timeline()
        return thread

    def _at_steps(self, work, node=None):
        """The median over steps: any that a node made, or those of this node."""
        thread = self._opened()
        steps = [step for step in thread.timeline() if step.kind == "loop" and node in (None, *step.nodes)]
        return median(lambda step: work(thread.snapshot(step.id)), spread(steps))

    def _at_turns(self, work):
        """Where a user's message has just arrived, with three steps to go."""
        return self._at_steps(work, "__start__")

    def open(self):
        return self._cold(lambda thread: [(step.nodes, step.summary) for step in thread.timeline()])

    def memory(self):
        return peak_megabytes()

    def find(self):
        return self._cold(lambda thread: thread.find(self.shape.questions.condition))

    def search(self):
        return self._cold(lambda thread: thread.search(self.shape.questions.text))

    def blame(self):
        return self._cold(lambda thread: thread.snapshot().blame(self.shape.questions.path))

    def became_true(self):
        return self._cold(lambda thread: thread.snapshot().became_true(self.shape.questions.condition))

    def watch(self):
        return self._cold(lambda thread: thread.watch("len(messages)"))

    def totals(self):
        import pandas  # noqa: F401 (its import is no part of the work)

        return self._cold(lambda thread: thread.totals())

    def compare(self):
        with self._debugger() as debugger:
            turn = self._last_turn(debugger.thread("long")).id
        return self._cold(lambda thread: thread.snapshot(turn).compare(thread.snapshot()))

    def step(self):
        return self._at_steps(lambda snapshot: [(c.before, c.after) for c in snapshot.diff()])

    def values(self):
        return self._at_steps(lambda snapshot: snapshot.values)

    def _edit(self, preview):
        thread = self._opened()
        snapshots = [
            thread.snapshot(s.id) for s in spread([s for s in thread.timeline() if s.kind == "loop"])
        ]
        edits = [(snapshot, self.shape.change(snapshot.values)) for snapshot in snapshots]
        return median(lambda edit: edit[0].edit(edit[1], preview=preview), edits)

    def preview(self):
        return self._edit(True)

    def save(self):
        return self._edit(False)

    def act_as(self):
        return self._at_turns(lambda snapshot: snapshot.act_as("agent", {"messages": [("ai", "Given")]}))

    def goto(self):
        return self._at_turns(lambda snapshot: snapshot.goto("tools"))

    def _run(self, status, **options):
        def run(snapshot):
            assert snapshot.run(**options).status.name == status

        return self._at_turns(run)

    def replay(self):
        return self._run("done", allow="*")

    def single_step(self):
        return self._run("paused", single_step=True)

    def pause_when(self):
        return self._run("paused", pause_when="messages[-1].type == 'tool'")

    def recorded(self):
        return self._run("done")

    def answer(self):
        thread = self._opened()
        asked = [thread.snapshot().run(ASKING)]
        asked += [thread.snapshot(asked[0].parent_id).run() for _ in range(SAMPLES - 1)]
        return median(lambda snapshot: snapshot.answer("Yes", allow="*"), asked)

    def _last_turn(self, thread):
        return thread.snapshot(next(s.id for s in thread.timeline()[::-1] if s.nodes == ("__start__",)))

    def repeat(self):
        import pandas  # noqa: F401

        snapshot = self._last_turn(self._opened())
        return seconds(lambda: snapshot.repeat(REPEATS))

    def check(self):
        with self._debugger() as debugger:
            verdicts = []
            took = seconds(lambda: verdicts.extend(debugger.check(["agent"], ["long"])))
        assert {verdict.outcome for verdict in verdicts} == {"same"}
        return took

    def as_python(self):
        thread = self._opened()
        edited = thread.snapshot().edit(self.shape.change(thread.snapshot().values))
        return median(lambda _: edited.as_python(), range(SAMPLES))

    def as_test(self):
        return self._at_steps(lambda snapshot: snapshot._as_test(), "agent")

    def note(self):
        return self._at_steps(lambda snapshot: snapshot.set_note("Look here"))

    def delete(self):
        snapshot = self._last_turn(self._opened())
        tips = [snapshot.goto("tools") for _ in range(SAMPLES)]
        return median(lambda tip: tip.delete_branch(), tips)

    @functools.cached_property
    def _exported(self):
        file = f"{self._folder()}/export"
        return file, self._cold(lambda thread: thread.export(file))

    def export(self):
        return self._exported[1]

    def import_(self):
        file = self._exported[0]
        with Debugger(None, None, self._folder()) as debugger:
            return seconds(lambda: debugger.import_thread(file))

    def apply(self):
        # PostgreSQL copies only a database that nobody has open.
        self.resources.close()
        thread = self._opened(self.resources.enter_context(data.copy_of(self.address)))
        edited = (thread.snapshot().edit(self.shape.change(thread.snapshot().values)) for _ in range(SAMPLES))
        return median(lambda snapshot: snapshot.apply_to_source().confirm(), edited)

    def run(self):
        return steady(self._own_work)

    def _own_work(self):
        """The shape's own work, on a new thread."""
        graph, last = self.shape.compiled.with_config(recursion_limit=100_000), []

        class AsGraph:
            def invoke(self, input, config, **_):
                last[:] = [last[0].run(input) if last else debugger.start(input)]
                assert last[0].status.name == "done"

        with tempfile.TemporaryDirectory() as folder, Debugger(graph, None, folder) as debugger:
            return seconds(lambda: self.shape.fill(AsGraph()))

    def first_page(self):
        folder = self._folder()

        def once(_):
            with Debugger(None, self.address, folder) as debugger:
                assert len([thread.overview() for thread in debugger.threads(limit=25)]) == 25

        return median(once, range(SAMPLES))

    def search_threads(self):
        with self._debugger() as debugger:
            return seconds(lambda: debugger.threads("nowhere", limit=25))
