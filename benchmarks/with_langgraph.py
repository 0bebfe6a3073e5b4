"""What plain LangGraph takes for the nearest thing to each feature in `with_forkpoint`."""

import contextlib
import functools
import tempfile

from langgraph.types import Command, Overwrite

import data
from shapes import ASKING, REPEATS, SHAPES, THREAD
from timing import SAMPLES, median, peak_megabytes, seconds, spread, steady


class Side:
    """Writes to its database, so give it a copy. `open` comes first."""

    def __init__(self, name, address):
        self.shape, self.address = SHAPES[name], address
        self.resources = contextlib.ExitStack()

    @functools.cached_property
    def graph(self):
        saver = self.resources.enter_context(data.saver_at(self.address))
        return self.shape.compiled.copy({"checkpointer": saver})

    def _new_saver(self):
        folder = self.resources.enter_context(tempfile.TemporaryDirectory())
        return self.resources.enter_context(data.saver_at(f"{folder}/plain.sqlite"))

    def open(self):
        graph, history = self.graph, []
        self.reading = seconds(lambda: history.extend(graph.get_state_history(THREAD)))
        self.holding = seconds(lambda: [each for each in history if self.shape.questions.holds(each.values)])
        self.peak = peak_megabytes()
        self.calling = seconds(lambda: self._call_agent(history)) if self.shape.graph == "chat" else None
        self.due = {each.config["configurable"]["checkpoint_id"]: each.next for each in history}
        steps = [each for each in history[::-1] if each.metadata["source"] == "loop"]
        self.steps = spread(steps)
        turns = [each.config for each in steps if self._maker(each) == "__start__"]
        self.turns, self.last_turn = spread(turns), turns[-1]
        return self.reading

    def _call_agent(self, history):
        return [self.graph.nodes["agent"].bound.invoke(s.values) for s in history if s.next == ("agent",)]

    def _maker(self, snapshot):
        return self.due[snapshot.parent_config["configurable"]["checkpoint_id"]][0]

    def memory(self):
        return self.peak

    def find(self):
        return self.reading + self.holding

    def check(self):
        return self.reading + self.calling

    def step(self):
        graph = self.graph
        return median(
            lambda each: [graph.get_state(each.config), graph.get_state(each.parent_config)], self.steps
        )

    def values(self):
        return median(lambda each: self.graph.get_state(each.config), self.steps)

    def update(self):
        def update(snapshot):
            change = self.shape.change(snapshot.values)
            change = (
                {key: Overwrite(value) for key, value in change.items()} if self.shape.is_chat else change
            )
            self.graph.update_state(snapshot.config, change, self._maker(snapshot))

        return median(update, self.steps)

    def act_as(self):
        given = {"messages": [("ai", "Given")]}
        return median(lambda config: self.graph.update_state(config, given, "agent"), self.turns)

    def _invoke(self, input, config, **options):
        return self.graph.invoke(input, config, durability="sync", **options)

    def replay(self):
        return median(lambda config: self._invoke(None, config), self.turns)

    def single_step(self):
        return median(lambda config: self._invoke(None, config, interrupt_after=["agent"]), self.turns)

    def pause_when(self):
        return median(lambda config: self._invoke(None, config, interrupt_after=["tools"]), self.turns)

    def repeat(self):
        return seconds(lambda: [self._invoke(None, self.last_turn) for _ in range(REPEATS)])

    def answer(self):
        asked = (self._invoke(ASKING, THREAD) for _ in range(SAMPLES))
        return median(lambda _: self._invoke(Command(resume="Yes"), THREAD), asked)

    def import_(self):
        """Only the writing, of each checkpoint of the thread into a new SQLite file."""
        saver, took = self._new_saver(), 0
        place = {"configurable": {"thread_id": "long", "checkpoint_ns": ""}}
        for key in self.due:
            saved = self.graph.checkpointer.get_tuple(
                {"configurable": place["configurable"] | {"checkpoint_id": key}}
            )
            took += seconds(lambda saved=saved: saver.put(place, saved.checkpoint, saved.metadata, {}))
        return took

    def run(self):
        def once():
            with self.resources:
                graph = self.shape.compiled.copy({"checkpointer": self._new_saver()})
                return seconds(lambda: self.shape.fill(graph))

        return steady(once)

    def search_threads(self):
        saver = self.graph.checkpointer
        return seconds(lambda: sum(1 for _ in saver.list(None)))
