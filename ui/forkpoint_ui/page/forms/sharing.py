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
from forkpoint_ui.page.forms import fields, preview, sheet
from forkpoint_ui.page.markup import tag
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


_ENCRYPT = {"Encrypted, with the same key": True, "Readable by anyone who gets the file": False}


def export(session: Session, form: Form) -> None:
    thread = session.place.thread
    facts = session.ask(DescribeExport(thread))
    fields.say(
        "export",
        "One file with this thread's steps, branches, calls, notes and context. A colleague opens it, "
        "without the graph, with `forkpoint --db FILE`. Keys and passwords in metadata, context, calls and "
        "errors are left out, and so is each `SecretStr`. The rest of the state is included as it is.",
    )
    encrypt = None
    if facts.is_encrypted:
        choice = st.radio(
            "This thread is encrypted. The file will be", [*_ENCRYPT], None, key=form.key("how")
        )
        if choice is None:
            return
        encrypt = _ENCRYPT[choice]

    def contents() -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            return Path(session.ask(ExportThread(thread, str(Path(folder, "thread")), encrypt))).read_bytes()

    with st.spinner("Writing the file"):
        data = session.memo("export", (session.graph, thread, facts.revision, encrypt), contents)
    row = fields.actions()
    name = f"{_file_name(thread) or 'thread'}.forkpoint"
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
