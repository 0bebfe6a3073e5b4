"""A typed key that was removed stays so in the next engine process."""

from contextlib import closing
from pathlib import Path

import pytest

from forkpoint.errors import MissingSettingsError
from forkpoint.service.records import Place
from forkpoint.service.requests.boxes import Typed, TypedParts
from forkpoint.service.requests.results import SendMessage
from forkpoint.service.requests.runs import Follow, RunSetup
from forkpoint.service.requests.settings import (
    ForgetSecrets,
    OfferServices,
    OfferSettings,
    RestoreSecrets,
    StartThread,
    TypedInput,
    TypedSettings,
)
from forkpoint.service.requests.status import Refresh
from forkpoint_ui.project import Project

AGENT = """
from dataclasses import dataclass
from langgraph.graph import MessagesState, StateGraph

@dataclass
class Context:
    api_key: str

graph = StateGraph(MessagesState, Context).add_node("a", lambda state: None).set_entry_point("a").compile()
"""


def test_a_key_of_a_thread():
    def reload(text):
        Path("agent.py").write_text(AGENT + text)
        assert engine.ask(Refresh()).process != before
        return engine.ask(Refresh()).process

    Path("agent.py").write_text(AGENT)
    with closing(Project.of("agent.py:graph", None, "workspace")) as project:
        engine, place = project.engine(project.first), Place("t")
        typed = TypedSettings((Typed("api_key", "secret", "hunter-two"),))
        run = engine.ask(
            StartThread(TypedInput(TypedParts((Typed("messages", "message", "hi"),))), RunSetup(), "t", typed)
        )
        engine.ask(RestoreSecrets("t", typed))
        engine.ask(Follow(run.handle, 60))
        before = engine.ask(Refresh()).process
        before = reload("first = 1")
        assert engine.ask(OfferSettings(place)).in_memory == ("api_key",)

        engine.ask(ForgetSecrets("t"))
        assert "api_key" in engine.ask(OfferSettings(place)).lacking
        assert "hunter" not in repr(engine._kept)
        reload("second = 2")
        assert engine.ask(OfferSettings(place)).in_memory == ()
        with pytest.raises(MissingSettingsError):
            engine.ask(SendMessage(place, "again", RunSetup()))


def test_a_key_of_the_demos():
    with closing(Project.of(None, None, "workspace")) as project:
        engine = project.engine(project.first)
        project.use_services({"openai_api_key": "sk-typed-0123456789abcdef"})
        assert engine.ask(OfferServices()).has_openai_key
        project.use_services({"openai_api_key": None})
        assert "sk-typed" not in repr(engine._kept)
        engine._life.process.close()
        assert not engine.ask(OfferServices()).has_openai_key
