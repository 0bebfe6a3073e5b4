"""The cells that the timeline component draws, from the story's rows."""

import pytest

from forkpoint.service.requests.threads import ThreadFacts
from forkpoint.service.requests.timeline import StoryRow, TimelineStep
from forkpoint_ui.page.panes import steps, timeline

ROW = StoryRow("a", "before", 0, 0, "step", "", "loop", ["model"], "n = 1", "", [], None, None, "", 0, "")


def drawn(*changes, **shown):
    return [*timeline.cells([ROW._replace(**each) for each in changes], **shown)]


def test_a_row_is_titled_by_the_story_by_its_nodes_or_by_the_action_that_made_it():
    rows = drawn({"title": "user"}, {"nodes": ["__start__"]}, {"kind": "act_as"}, {"kind": "goto"})
    assert [row.node for row in rows] == ["user", "start", "as model", "go to"]


def test_a_long_name_gets_a_line_to_itself():
    (row,) = drawn({"nodes": ["HumanInTheLoopMiddleware.after_model"]})
    assert (row.node, row.summary, row.detail) == ("HumanInTheLoopMiddleware.after_model", "", "n = 1")


def test_a_row_carries_the_diffs_base_its_pins_and_a_search_hit():
    first, second = drawn({}, {"id": "b"}, hits={"b"}, baseline="a", pinned=[{"b": ["3", 3.0]}])
    assert ([badge[1] for badge in first.badges], first.hit, first.pinned) == (["diff base"], 0, [])
    assert (second.badges, second.hit, second.pinned) == ([], 1, [["3", 3.0]])


def test_a_lane_passes_a_side_branch_only_if_it_goes_on_below():
    side = [{"lane": 1, "opens": 1}, {"lane": 1}]
    assert [row.passing for row in drawn({}, *side, {})] == [0b1, 0b11, 0b01, 0]
    assert [row.passing for row in drawn({}, *side)] == [0b1, 0b10, 0]


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(None, ""), (0.0002, "<1 ms"), (0.25, "250 ms"), (0.9999, "1.0 s"), (90, "1.5 min"), (7200, "2.0 h")],
)
def test_a_duration_is_given_in_a_fitting_unit(seconds, text):
    assert timeline.duration(seconds) == text


def test_the_heading_offers_to_show_all_steps_or_to_fold_them():
    assert ">All steps<" in timeline.heading("shop", "1", ThreadFacts())
    assert ">Fold<" in timeline.heading("shop", "1", ThreadFacts(), shows_all=True)


def test_a_link_to_a_subagents_step_names_the_subagent():
    assert "researcher › tools" in steps.link(TimelineStep("a", nodes=("tools",), agents=("researcher",)))
