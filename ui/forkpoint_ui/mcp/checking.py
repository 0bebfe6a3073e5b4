"""What the `check` tool answers. It is short: a few tasks of each group, and their first changes."""

import time
from collections.abc import Callable, Iterator

from forkpoint.service.records import Engine
from forkpoint.service.requests.checking import CheckChoice, CheckSetup, ForecastCheck, StartCheck
from forkpoint_ui.following import check_outcome
from forkpoint_ui.reports import checks

_TO_ALLOW = "Only the user can allow a tool."
_CHANGES_OF_A_TASK, _WIDTH = 5, 300


def plan_lines(engine: Engine, choice: CheckChoice, setup: CheckSetup) -> Iterator[str]:
    return checks.forecast_lines(engine.ask(ForecastCheck(choice, setup)), _TO_ALLOW)


def result_lines(
    engine: Engine, request: StartCheck, examples: int, seconds: float, is_cancelled: Callable[[], bool]
) -> Iterator[str]:
    """The summary comes first, so that it is on the first page."""
    end = time.monotonic() + seconds
    report = check_outcome(
        engine, engine.ask(request), is_cancelled=lambda: is_cancelled() or time.monotonic() > end
    )
    checks.refuse_if_nothing_ran(report, request.choice.nodes, _TO_ALLOW)
    yield checks.summary(report)
    if report.is_stopped:
        yield f"The check had {seconds:g} seconds; `seconds` gives it more, and `limit` fewer threads."
    yield from checks.group_lines(
        report, examples, "`examples` lists more", most_changes=_CHANGES_OF_A_TASK, width=_WIDTH
    )
