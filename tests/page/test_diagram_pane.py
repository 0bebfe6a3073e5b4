"""The diagram's marks and the node view, drawn from records."""

from forkpoint.service.records import Folds
from forkpoint.service.requests.diagram import DiagramDrawing, Shape, Trail
from forkpoint.service.requests.node import NodeDetails, NodeGroup, NodeLink
from forkpoint.service.requests.threads import GraphFacts
from forkpoint_ui.page.panes import highlights, node
from forkpoint_ui.page.panes.controls import Controls
from forkpoint_ui.page.tab_state import Breakpoints
from markup_reading import buttons, text_of

HOOK = "Limit.after_model"
DRAWING = DiagramDrawing(
    "",
    (
        Shape("model", "model", "model", "model"),
        Shape(HOOK, "model", HOOK, HOOK, is_folded=True),
        Shape("tools", "tools", "tools", "tools"),
        Shape("tools|ops", "ops", "", "ops", box="closed"),
        Shape("tools|ops:model", "ops", "tools:model", "ops › model", is_folded=True),
    ),
    (("model", "tools", "onward"), ("tools", "model", "back")),
)


def test_a_middleware_step_marks_its_node_and_does_not_count_as_a_visit():
    trail = Trail(ran=(HOOK,), due=("tools",), visits=(("model", 2), (HOOK, 5)))
    marks = highlights.marks(DRAWING, Breakpoints(), trail)
    assert [marks.looks[look] for look in ("ran", "leads", "next")] == [["model"], ["onward"], ["tools"]]
    assert marks.visits == {"model": 2}
    assert ("ran", f"ran: {HOOK}") in marks.caption


def test_a_failure_in_a_closed_subagent_marks_its_box_and_is_named():
    marks = highlights.marks(DRAWING, Breakpoints(), Trail(due=("tools",), failed=("tools|ops:model",)))
    assert (marks.looks["failed"], marks.looks["next"], marks.follow) == (["ops"], [], ["ops"])
    assert marks.caption == [("failed", "failed: ops › model")]


def test_breakpoints_on_what_is_folded_away_stay_in_sight():
    marks = highlights.marks(DRAWING, Breakpoints(before={HOOK, "gone"}, after={"tools:model"}), Trail())
    assert (marks.looks["before"], marks.looks["after"]) == (["model"], ["ops"])


def test_a_node_offers_breakpoints_for_its_middleware_with_no_thread():
    details = NodeDetails("<b>", groups=(NodeGroup("Middleware", (NodeLink(HOOK, HOOK, HOOK),)),))
    drawn = node.node(details, Controls(graph=GraphFacts(nodes=(HOOK,))), Folds(), None)
    assert f'data-arg="before {HOOK}"' in drawn
    assert HOOK in buttons(drawn)
    assert "<b>" in text_of(drawn) and "this thread" not in text_of(drawn)
