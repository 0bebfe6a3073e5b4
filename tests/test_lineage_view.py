"""The lineage view is a checkpoint saver, and passes LangGraph's own tests of one."""

import asyncio

from langgraph.checkpoint.conformance import checkpointer_test, validate

from forkpoint.stores.codec import Codec
from forkpoint.stores.database import Database
from forkpoint.stores.ledger import Ledger
from forkpoint.stores.view import LineageView
from forkpoint.stores.workspace import Workspace


def test_conformance():
    @checkpointer_test(name="LineageView")
    async def view():
        yield LineageView(Ledger("t", None, Workspace(Database(None), "", "", Codec())), None)

    report = asyncio.run(validate(view))
    ran = {name: result for name, result in report.results.items() if result.detected}
    assert {name: result.failures for name, result in ran.items() if result.failures} == {}
    assert {"put", "put_writes", "get_tuple", "list", "delete_thread"} <= ran.keys()
