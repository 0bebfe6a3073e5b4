"""What is encrypted in the source is never plain in the workspace, nor in an export without asking."""

import sqlite3
from pathlib import Path

import pytest
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

import internals
from forkpoint import ForkpointError
from forkpoint_ui import cli
from graphs import before, build

AES = "0123456789abcdef"


def diagnose(state):
    if state["x"]:
        raise ValueError(f"{state['log'][0]} is ill")


@pytest.fixture
def own(app):
    own = app(build("start>a", {"a": diagnose}).compile())
    own.graph.checkpointer.serde = EncryptedSerializer.from_pycryptodome_aes(key=AES.encode())
    own.run({"x": 0, "log": ["Mrs Patient"]})
    return own


@pytest.fixture
def failed(own, debug):
    thread = debug(own.graph, own.path).thread("t")
    thread.configure(context={"ward": "Patient ward"})
    failed = before(thread.snapshot(), "a").edit({"x": 1}).run()
    failed.set_note("Patient note")
    failed.name_branch("Patient branch")
    return failed


def texts(snapshot):
    return snapshot.traceback, snapshot.note, *internals.names(snapshot.thread).values()


def stored(folder="workspace"):
    return b"".join(file.read_bytes() for file in Path(folder).iterdir())


def test_tracebacks_notes_names_and_context_are_encrypted(own, failed, debug):
    assert b"Patient" not in stored()
    again = debug(own.graph, own.path).thread("t")
    assert [text.count("Patient") for text in texts(again.snapshot(failed.id))] == [1, 1, 1]
    assert again.snapshot().settings().context == {"ward": "Patient ward"}


def test_without_the_key_a_note_says_so(own, debug):
    debug(own.graph, own.path).thread("t").snapshot().set_note("Patient note")
    assert "LANGGRAPH_AES_KEY" in debug(None, own.path).thread("t").snapshot().note


def test_text_that_an_earlier_release_kept_plain_is_encrypted_on_opening(own, failed, debug):
    connection = sqlite3.connect("workspace/workspace.sqlite")
    with connection:
        connection.execute("UPDATE notes SET text = 'Patient of old'")
        connection.execute("UPDATE runs SET traceback = 'Patient of old'")
        connection.execute("""UPDATE checkpoints SET metadata = '{"ward": "Patient"}' WHERE NOT kept""")
    connection.close()
    assert texts(debug(own.graph, own.path).thread("t").snapshot(failed.id)) == ("Patient of old",) * 3
    assert b"Patient" not in stored()


def test_an_export_asks_first(own, failed, debug):
    with pytest.raises(ForkpointError, match="This thread is encrypted"):
        failed.thread.export("t.forkpoint")
    with pytest.raises(ForkpointError, match="LANGGRAPH_AES_KEY"):
        debug(None, own.path).thread("t").export("t.forkpoint", encrypt=False)
    assert not Path("t.forkpoint").exists()
    in_clear = debug(workspace="colleague").import_thread(failed.thread.export("t.forkpoint", encrypt=False))
    assert texts(in_clear.snapshot(failed.id)) == texts(failed)
    assert not in_clear.is_encrypted
    with pytest.raises(ForkpointError, match="no key"):
        in_clear.export("again.forkpoint", encrypt=True)


def test_an_encrypted_export_opens_only_with_the_key(failed, debug):
    file = failed.thread.export("t.forkpoint", encrypt=True)
    for key, cause in ((None, "is encrypted"), (AES[::-1], "does not open")):
        with pytest.raises(ForkpointError, match=cause):
            debug(workspace="colleague", key=key).import_thread(file)
    imported = debug(workspace="colleague", key=AES).import_thread(file).snapshot(failed.id)
    assert (imported.values, texts(imported)) == (failed.values, texts(failed))
    assert b"Patient" not in stored("colleague")


def test_the_command_asks_too(own, monkeypatch, capsys):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", AES)
    command = ["export", "t", "--db", str(own.path)]
    assert cli.main(command) == 2
    assert "--no-encrypt" in capsys.readouterr().err
    assert cli.main([*command, "--encrypt"]) == 0
    assert Path("t.forkpoint").read_bytes().split(b"\n")[1] == b"encrypted aes"


def test_a_key_in_the_environment_does_not_make_a_plain_thread_ask(app, debug):
    own = app(build("start>a").compile())
    own.run({"x": 0})
    assert debug(None, own.path, key=AES).thread("t").export("t.forkpoint").exists()


def test_a_new_threads_context_is_not_plain_in_its_metadata(own, debug):
    end = debug(own.graph, own.path).start({"x": 0}, "new", context={"ward": "Patient ward"})
    assert end.metadata["ward"] == "Patient ward"
    assert b"Patient" not in stored()
