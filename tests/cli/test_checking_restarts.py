"""A check's results outlive the engine's process, which Stop and a saved file replace."""

from contextlib import closing
from pathlib import Path

from forkpoint import Debugger
from forkpoint.service.requests.checking import (
    CheckChoice,
    CheckSetup,
    FollowCheck,
    ShowVerdict,
    StartCheck,
    StopCheck,
)
from forkpoint.service.requests.status import GetStatus
from forkpoint_ui.project import Project
from servers import wait_until

AGENT = """
import time
from pathlib import Path
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    text: str

def work(state):
    is_today = Path("today").exists()
    if is_today and state["text"] == "slow":
        Path("entered").touch()
        time.sleep(600)
    return {"text": "new" if is_today else "old"}

graph = StateGraph(State).add_node(work).add_edge(START, "work").compile()
"""


def test_results_are_kept_when_stop_ends_a_node_and_when_the_code_changes():
    Path("agent.py").write_text(AGENT)
    with Debugger("agent.py:graph", workspace="workspace") as debugger:
        for text in ("quick", "slow"):
            debugger.start({"text": text}, text)
    Path("today").touch()
    with closing(Project.of("agent.py:graph", None, "workspace")) as project:
        engine = project.engine(project.first)
        choice = CheckChoice(threads=("quick", "slow"), nodes=("work",))
        check = engine.ask(StartCheck(choice, CheckSetup(at_once=1)))
        wait_until(Path("entered").exists)
        first = engine.ask(GetStatus())
        assert first.is_busy
        engine.ask(StopCheck(check))
        wait_until(lambda: engine.refresh().process != first.process)
        state = engine.ask(FollowCheck(check))
        assert (state.status, state.summary, state.is_stale) == ("stopped", "1 different, 1 not run", False)

        Path("agent.py").write_text(AGENT.replace("600", "0"))
        wait_until(lambda: engine.refresh() and engine.ask(FollowCheck(check)).is_stale)
        assert [change.path for change in engine.ask(ShowVerdict(check, 0)).changes.changes] == ["text"]
