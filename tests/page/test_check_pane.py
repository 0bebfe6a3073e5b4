"""What the panes of a check say and offer, without a browser."""

import json
from dataclasses import replace

from forkpoint.service.records import Place
from forkpoint.service.requests.checking import (
    CheckChoice,
    CheckSetup,
    CheckState,
    VerdictDiff,
    VerdictGroup,
    VerdictRow,
)
from forkpoint.service.requests.values import ChangeList, Excerpt, ValueChange
from forkpoint_ui.page.check_desk import CheckDesk
from forkpoint_ui.page.panes import checking, verdict
from markup_reading import buttons, text_of

TEXT = '<img src=x onerror="alert(1)"> `a` **b**'
ROWS = tuple(VerdictRow(number, Place(f"t{number}", "s"), "model", TEXT) for number in (4, 7))
GROUP = VerdictGroup("part", "different", "calls", "model", TEXT, 2, 2, ROWS)
STATE = CheckState("done", 2, 2, "2 different", CheckChoice(search=TEXT), CheckSetup(), (GROUP,))


def test_the_agents_text_stays_text():
    change = ValueChange("changed", TEXT, Excerpt(TEXT), Excerpt(TEXT))
    found = VerdictDiff(Place("t", "s"), TEXT, "different", TEXT, TEXT, ChangeList((change,)))
    for shown, times in (
        (checking.results(replace(STATE, needs=(TEXT,))), 5),
        (verdict.difference(found, "s"), 6),
    ):
        assert "<img" not in shown
        assert text_of(shown).count(TEXT) == times


def test_a_result_opens_by_its_group_and_number():
    assert buttons(checking.results(STATE))[f"t7{TEXT}"] == ("verdict", json.dumps(["part", 7]))


def test_a_stopped_check_says_what_it_left_out():
    assert "Stopped after 2 of 9 tasks" in text_of(
        checking.results(replace(STATE, status="stopped", total=9))
    )
    assert "Stopped" not in text_of(checking.results(STATE))


def test_a_check_that_was_lost_while_it_ran_shows_its_counts_and_no_progress():
    shown = checking.results(replace(STATE, status="running", total=9), is_gone=True)
    assert "The engine has restarted" in text_of(shown)
    assert "Stopped after 2 of 9 tasks" in text_of(shown)
    assert buttons(shown) == {}


def test_the_ends_of_a_group_lead_no_further():
    assert 'data-arg="7"' in verdict.ways(ROWS, 4) and 'data-key="&lt;"' not in verdict.ways(ROWS, 4)
    assert 'data-arg="4"' in verdict.ways(ROWS, 7) and 'data-key="&gt;"' not in verdict.ways(ROWS, 7)


def test_a_click_ignores_a_path_in_every_item_of_its_list():
    change = ValueChange("changed", "rows[3].time", Excerpt("1"), Excerpt("2"))
    ignorable = (("rows[3].time", "rows[*].time"),)
    found = VerdictDiff(Place("t", "s"), "model", "different", "rows", "", ChangeList((change,)), ignorable)
    assert buttons(verdict.difference(found, "s"))["ignore"] == ("check_ignore", "rows[*].time")


def test_a_click_adds_to_what_was_typed_and_only_once():
    desk = CheckDesk(CheckChoice(allow=" lookup, "), CheckSetup(ignore="time"))
    for _ in range(2):
        desk.allow("refund")
        desk.ignore("rows[*].id")
    assert (desk.choice.allow, desk.setup.ignore) == ("lookup, refund", "time, rows[*].id")
