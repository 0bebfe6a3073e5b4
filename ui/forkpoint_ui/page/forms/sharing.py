"""What leaves the workspace: a test file or an export. And imports."""

import os
import re
import tempfile
from pathlib import Path

import streamlit as st

from forkpoint.service.requests.keeping import (
    DescribeExport,
    ExportThread,
    ImportThread,
    SaveTest,
    StepAt,
    TestSource,
)
from forkpoint.service.requests.offline import ReadWholeThread
from forkpoint_ui.page.forms import fields, preview, sheet
from forkpoint_ui.page.markup import note, tag
from forkpoint_ui.page.offline import document
from forkpoint_ui.page.panes import diagram, values
from forkpoint_ui.page.panes.steps import title_of
from forkpoint_ui.page.session import Form, Session


def _file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_").lower()[:60]


def test(session: Session, form: Form) -> None:
    step = session.ask(StepAt(session.place))
    suggested = f"test_{_file_name(title_of(step))}_{step.id[-6:]}.py"
    typed = fields.line("File", form.key("path"), suggested, placeholder=suggested).strip()
    path = Path(os.path.expanduser(typed or suggested)).absolute()
    source = session.ask(TestSource(session.place, str(path.parent)))
    fields.say(
        "test",
        tag("p", "A pytest file that runs this step's nodes on this input, and expects this output."),
        values.source(session.folds, "test", source),
    )
    row = fields.actions()
    row.download_button("Download", source, path.name, on_click="ignore")
    if row.button("Save the file", type="primary", key="save"):
        with sheet.beside(form.key("path")):
            written = session.ask(SaveTest(session.place, str(path)))
        session.tell(f"Wrote `{written}`. Run it with pytest.", "good")
        preview.done(session, form)


ENCRYPT = {"Encrypted, with the same key": True, "Readable by anyone who gets the file": False}
_FORMATS = {"For Forkpoint (.forkpoint)": "forkpoint", "For any browser (.html)": "html"}
_ABOUT = {
    "forkpoint": "One file with this thread's steps, branches, calls, notes and context. "
    "A colleague opens it, without the graph, with `forkpoint --db FILE`.",
    "html": "One page with this thread's timeline, diagram, messages, changes, state, calls and notes. "
    "It opens offline, with nothing installed.",
}


def _contents(session: Session, thread: str, suffix: str, encrypt: bool | None) -> bytes:
    if suffix == "html":
        return document.render(session.ask(ReadWholeThread(thread, encrypt)), thread)
    with tempfile.TemporaryDirectory() as folder:
        return Path(session.ask(ExportThread(thread, str(Path(folder, "thread")), encrypt))).read_bytes()


def export(session: Session, form: Form) -> None:
    thread = session.place.thread
    facts = session.ask(DescribeExport(thread))
    suffix = _FORMATS[st.radio("The file is", [*_FORMATS], horizontal=True, key=form.key("format"))]
    fields.say(
        "export",
        f"{_ABOUT[suffix]} Keys and passwords in metadata, context, calls and errors are left out, "
        "and so is each `SecretStr`. The rest of the state is included as it is.",
    )
    if facts.lack:
        fields.say("export-lack", note(facts.lack, "warn"))
    encrypt = None
    if facts.is_encrypted:
        ways = [way for way, encrypts in ENCRYPT.items() if suffix != "html" or not encrypts]
        choice = st.radio(
            "This thread is encrypted. The file will be", ways, None, key=form.key(f"how {suffix}")
        )
        if choice is None:
            return
        encrypt = ENCRYPT[choice]
    with st.spinner("Writing the file"):
        key = session.graph, thread, facts.revision, suffix, encrypt
        data = session.memo("export", key, lambda: _contents(session, thread, suffix, encrypt))
    row = fields.actions()
    name = f"{_file_name(thread) or 'thread'}.{suffix}"
    row.download_button(
        f"Download ({len(data) / 1000:,.0f} kB)", data, name, type="primary", on_click="ignore"
    )
    dot = diagram.drawing(session).dot
    row.download_button("Download the diagram as DOT", dot, "graph.dot", on_click="ignore")


def import_thread(session: Session, form: Form) -> None:
    fields.say("import", "Adds an exported thread to the workspace. The source is not touched.")
    if file := st.file_uploader("Exported thread", key=form.key("file")):
        with tempfile.TemporaryDirectory() as folder, st.spinner("Importing"):
            path = Path(folder) / "upload"
            path.write_bytes(file.getvalue())
            imported = session.ask(ImportThread(str(path)))
        session.open_thread(imported.thread)
        session.tell(imported.text, "good")
        preview.done(session, form)
