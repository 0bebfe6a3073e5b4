"""The bar, its banners and the diagram's marks, drawn from records."""

from dataclasses import replace

import pytest

from forkpoint.service.records import Folds
from forkpoint.service.requests.standing import DueCall, DueCalls, Outlook, Position, QuestionBrief, Standing
from forkpoint.service.requests.threads import GraphFacts
from forkpoint.service.requests.timeline import GraphDrawing, TimelineStep
from forkpoint.service.requests.values import CallText, ChangeList, Excerpt
from forkpoint_ui.page.panes import bar, highlights, outlook
from forkpoint_ui.page.panes.controls import Controls
from forkpoint_ui.page.tab_state import Breakpoints
from markup_reading import buttons, text_of

HERE = Position(TimelineStep("s1", nodes=("model",)), next=("tools",))
REFUND = DueCall(CallText("refund", Excerpt('order="77"'), "c1"), "ops:tools", "inner")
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


def test_only_a_past_question_can_be_answered_differently():
    past, pending = QuestionBrief("ask", '"Where?"', answer='"Oslo"'), QuestionBrief("ask", "?", pending=True)
    drawn = [[*bar.banners(Standing(HERE, "past", questions=(q,)), Controls())] for q in (past, pending)]
    assert text_of(drawn[0]) == 'ask asks: "Where?" Answered: "Oslo" Answer differently'
    assert buttons(drawn[1]) == {}


def test_a_held_call_is_run_from_here_but_given_a_result_in_its_own_graph():
    standing = Standing(HERE, "paused", due=DueCalls((replace(REFUND, held=True),)))
    assert buttons(bar.banners(standing, Controls())) == {
        "Run once": ("run", "s1"),
        "Give a result": ("give_result", "inner ops:tools"),
        "Always allow refund": ("allow", "s1 refund"),
    }


def test_a_preview_lists_its_calls_and_offers_nothing_that_runs():
    due = DueCalls((replace(REFUND, recorded=True), replace(REFUND, held=True)))
    drawn = outlook.preview(Outlook(HERE, ChangeList(), due=due), Controls(), Folds())
    assert 'refund(order="77")from the recording' in text_of(drawn)
    assert "Next: toolsThe state stays as it is." in text_of(drawn)
    assert buttons(drawn) == {}


def test_the_diagram_is_marked_inside_the_subgraph_where_the_snapshot_lies():
    ids = {"model": "n0", "ops": "n1", "ops:model": "n2", "ops:tools": "n3"}
    drawing = GraphDrawing("", ids, (("model", "ops", "e0"), ("ops:model", "ops:tools", "e1")))
    marks = highlights.marks(drawing, Breakpoints(before={"gone</style>"}), replace(HERE, path=("ops",)))
    assert [each for each in ("n0", "n1", "n2", "n3", "e0", "e1") if f"#{each}" not in marks] == ["n0", "e0"]
    assert 'data-current="n2"' in marks
    assert "gone" not in marks
