"""The bar and its banners, drawn from records."""

from dataclasses import replace

import pytest

from forkpoint.service.records import Folds
from forkpoint.service.requests.standing import DueCall, DueCalls, FailedTask, Outlook, Position, Standing
from forkpoint.service.requests.threads import GraphFacts
from forkpoint.service.requests.timeline import TimelineStep
from forkpoint.service.requests.values import CallArgument, CallText, ChangeList, Excerpt
from forkpoint_ui.page.panes import bar, outlook
from forkpoint_ui.page.panes.controls import Controls
from markup_reading import buttons, text_of

HERE = Position(TimelineStep("s1", nodes=("model",)), next=("tools",))
REFUND = DueCall(CallText("refund", (CallArgument("order", Excerpt('"77"')),), "c1"), "ops:tools", "inner")
RUNNING = {"Stop", "Answer", "Retry", "Replay", "Continue", "Decline", "Step"}


@pytest.mark.parametrize(
    ("standing", "offered"),
    [
        (Standing(HERE, "past"), {"Replay", "Step"}),
        (Standing(HERE, "failed", is_open=True), {"Retry", "Step"}),
        (Standing(HERE, "paused", is_open=True), {"Continue", "Decline", "Step"}),
        (Standing(HERE, "paused", is_open=True, awaits_answer=True), {"Answer"}),
        (Standing(HERE, "running", has_runs=True), {"Stop"}),
        (Standing(replace(HERE, next=()), "done"), set()),
    ],
)
def test_the_bar_offers_the_ways_to_run_that_fit_the_status(standing, offered):
    assert buttons(bar.bar(standing, Controls())).keys() & RUNNING == offered


def test_a_thread_that_cannot_run_can_still_be_compared_and_noted():
    offered = buttons(bar.bar(Standing(HERE, "past"), Controls(can_run=False)))
    assert [*offered] == ["model", "Compare branches", "Use as the diff base", "Note or branch name"]


def test_only_a_step_made_here_can_be_applied_or_deleted():
    controls, ours = Controls(graph=GraphFacts(can_apply=True)), Position(replace(HERE.step, ours=True))
    theirs, own = (buttons(bar.bar(Standing(each, "done"), controls)) for each in (Position(HERE.step), ours))
    assert own.keys() - theirs.keys() == {"Apply to source", "Delete this branch"}


def test_several_tasks_of_one_node_are_counted():
    assert bar.next_text(("work", "__end__", "work")) == "work ×2, end"


def test_a_held_call_is_run_from_here_but_given_a_result_in_its_own_graph():
    standing = Standing(HERE, "paused", due=DueCalls((replace(REFUND, held=True),)))
    assert buttons(bar.banners(standing, Controls())) == {
        "Run once": ("run", "s1"),
        "Give a result": ("give_result", "inner ops:tools"),
        "Always allow refund": ("allow", "s1 refund"),
        '"77"': ("edit_argument", '["inner", "c1", "order"]'),
    }


def test_a_preview_lists_its_calls_and_offers_nothing_that_runs():
    due = DueCalls((replace(REFUND, recorded=True), replace(REFUND, held=True)))
    drawn = outlook.preview(Outlook(HERE, ChangeList(), due=due), Controls(), Folds())
    assert 'refund(order="77")from the recording' in text_of(drawn)
    assert "Next: toolsThe state stays as it is." in text_of(drawn)
    assert buttons(drawn) == {}


AFTER_MIDDLEWARE = Position(TimelineStep("s2", nodes=("TodoListMiddleware.after_model",)), next=("tools",))
FETCH = FailedTask(("reader", 'fetch("<a>")'), "tools:tools", "inner", "TimeoutError()")


def test_middleware_is_named_briefly():
    assert text_of(bar.bar(Standing(AFTER_MIDDLEWARE, "past"), Controls())).startswith(
        "TodoList (after model)"
    )


def test_a_failure_is_titled_by_its_call_and_leads_to_its_step():
    standing = Standing(AFTER_MIDDLEWARE, "failed", failures=(FETCH,), error=FETCH.error)
    assert text_of(bar.bar(standing, Controls())).startswith('reader › fetch("<a>") failed')
    assert buttons(bar.banners(standing, Controls())) == {'reader › fetch("<a>")': ("jump", "inner")}


def test_each_of_several_failures_has_its_own_error():
    other = FailedTask(("pay",), "pay", "s2", "KeyError()")
    drawn = bar.banners(Standing(AFTER_MIDDLEWARE, "failed", failures=(FETCH, other), error="x"), Controls())
    assert text_of(drawn) == 'reader › fetch("<a>") raised TimeoutError()pay raised KeyError()'


def test_the_last_reply_is_done_and_offers_no_run_that_would_fork():
    drawn = bar.bar(Standing(HERE, "past", is_last_reply=True), Controls())
    assert text_of(drawn).startswith("model done") and not buttons(drawn).keys() & RUNNING
