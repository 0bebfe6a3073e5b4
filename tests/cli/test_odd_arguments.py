"""A file name or a number that the system cannot take is refused in a sentence, without a traceback."""

import pytest
from langgraph.graph import START, MessagesState, StateGraph

from forkpoint.errors import ForkpointError
from forkpoint_ui.cli import invocation, main
from forkpoint_ui.engines import interpreter
from forkpoint_ui.project import Project

NO_HOME = "~no-such-user/file"
TOO_LONG = "n" * 300


@pytest.fixture
def refusal(app, monkeypatch, capsys):
    builder = StateGraph(MessagesState).add_edge(START, "say")
    own = app(builder.add_node("say", lambda state: {"messages": [("ai", "hello")]}).compile())
    own.run({"messages": ["hi"]})

    def project_of(arguments):
        return Project.of(own.graph, arguments.db or own.path, arguments.workspace, is_local=True)

    def run(*words):
        try:
            code = main(words)
        except SystemExit as stop:
            code = stop.code
        assert code == 2
        return capsys.readouterr().err

    monkeypatch.setattr(invocation, "project_of", project_of)
    return run


@pytest.mark.parametrize(
    "words",
    [
        ("export", "t", NO_HOME + ".html"),
        ("import", NO_HOME),
        ("threads", "--context", f"@{NO_HOME}"),
        ("check", "--suite", NO_HOME),
        ("check", "--node", "say", "--junit", NO_HOME),
        ("check", "--node", "say", "--save-suite", NO_HOME),
    ],
)
def test_the_home_of_no_user_is_refused_by_name(refusal, words):
    assert "no-such-user" in refusal(*words)


@pytest.mark.parametrize("name", [NO_HOME, TOO_LONG])
def test_there_is_no_interpreter_at_such_a_path(name):
    with pytest.raises(ForkpointError, match="There is no Python at"):
        interpreter.chosen(name, [])


@pytest.mark.parametrize("flag", ["--junit", "--save-suite"])
def test_a_name_that_is_too_long_cannot_be_written(refusal, flag):
    assert "cannot be written: File name too long" in refusal("check", "--node", "say", flag, TOO_LONG)


@pytest.mark.parametrize("command", ["threads", "overview"])
def test_a_number_beyond_the_machines_is_refused(refusal, command):
    assert "too large" in refusal(command, "--limit", "9" * 20)
