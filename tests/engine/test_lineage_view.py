"""The lineage view is a checkpoint saver, and passes LangGraph's own tests of one."""

import asyncio

from langgraph.checkpoint.conformance import checkpointer_test, validate

from forkpoint.history.ledger import Ledger
from forkpoint.running.view import LineageView
from forkpoint.values.codec import Codec
from forkpoint.workspace.database import Database
from forkpoint.workspace.workspace import Workspace


def test_conformance():
    @checkpointer_test(name="LineageView")
    async def view():
        yield LineageView(Ledger("t", None, Workspace(Database(None), "", "", Codec())), None)

    report = asyncio.run(validate(view))
    ran = {name: result for name, result in report.results.items() if result.detected}
    assert {name: result.failures for name, result in ran.items() if result.failures} == {}
    assert {"put", "put_writes", "get_tuple", "list", "delete_thread"} <= ran.keys()
