"""What the tools share: their arguments, and how an answer is got from the engine and cut to a page."""

from collections.abc import Callable, Iterable
from typing import Annotated

import anyio.to_thread
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from forkpoint.errors import ForkpointError
from forkpoint.service.records import Engine
from forkpoint.service.requests.status import Refresh
from forkpoint_ui.cli.terminal import inert
from forkpoint_ui.mcp.pages import Pages
from forkpoint_ui.mcp.session import Session, current
from forkpoint_ui.reports import values

ANSWER_SECONDS = 120
"""How long any call may take, beyond the time that its run or check was given."""
_LONGEST_ERROR = 2000
ROOM = values.Room(characters=400, messages=12)

Thread = Annotated[str | int, Field(description="a thread's id")]
Snapshot = Annotated[
    str, Field(description="a snapshot's id, as other tools print it; by default the newest")
]
Path = Annotated[str, Field(description="such as order.total or messages[2].content")]
Count = Annotated[int, Field(ge=1)]

Work = Callable[[Engine], Iterable[str]]


def named(snapshot: str) -> str | None:
    return snapshot.strip() or None


class Answers:
    def __init__(self, session: Session) -> None:
        self._session, self.pages = session, Pages()

    async def give(self, work: Work, *, runs_code: bool = False, seconds: float = 0) -> str:
        def answer() -> str:
            with self._session.engine(ANSWER_SECONDS + seconds) as engine:
                status = current(engine) if runs_code else engine.ask(Refresh())
                if runs_code and status.load_error:
                    raise ForkpointError(status.load_error)
                lack = status.load_error or status.read_only
                warning = [f"Warning: {lack[:_LONGEST_ERROR]}"] if lack else []
                return self.pages.first([*warning, *work(engine)])

        try:
            return await anyio.to_thread.run_sync(answer, abandon_on_cancel=True)
        except ForkpointError as error:
            raise ToolError(inert(" ".join(str(error).split()))[:_LONGEST_ERROR]) from None
