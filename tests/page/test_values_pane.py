"""Trees, messages and changes, drawn from records."""

import json

import pytest

from forkpoint.service.records import Folds
from forkpoint.service.requests.values import (
    CallArgument,
    CallCard,
    CallText,
    ChangeList,
    Checklist,
    ChecklistItem,
    ContentBlock,
    Excerpt,
    MessageCard,
    MessageMark,
    Picture,
    Prose,
    RawText,
    RawTexts,
    Table,
    TableRow,
    TextLine,
    TextLines,
    ValueChange,
    ValueRow,
    ValueTree,
    View,
    WordDiff,
    WordRun,
)
from forkpoint_ui.page.panes import values
from markup_reading import buttons, text_of

TAG = "<b onclick='x'>bold</b>"


def test_a_tree_offers_to_open_what_is_closed_and_to_show_what_is_left_out():
    rows = (
        ValueRow("order", "state order", "order", Excerpt("{total: 3}"), kind="dict of 1"),
        ValueRow("essay", "state essay", "essay", Excerpt('"Once', "state essay", hidden=4000)),
    )
    drawn = values.tree(ValueTree("state ", rows, hidden=1200))
    assert buttons(drawn) == {
        "▸ order": ("flip", "state order"),
        "raw": ("flip", "state order raw"),
        "Show more characters (4,000 left)": ("more", "state essay"),
        "Show more (1,200 left)": ("more", "state "),
    }
    assert "dict of 1 {total: 3}" in text_of(drawn)


def test_stored_text_stays_text_in_every_place():
    excerpt = Excerpt(TAG)
    tree = ValueTree(TAG, (ValueRow(TAG, TAG, TAG, excerpt, kind=TAG),), hidden=1)
    bodies = [
        tree,
        Prose(excerpt),
        Prose(excerpt, is_markdown=True),
        Picture(TAG, TAG, TAG),
        Table(TAG, (TAG,), (TableRow(TAG, (excerpt,)),)),
        Checklist(TAG, (ChecklistItem(excerpt, "pending", TAG, TAG),)),
        TextLines(TAG, (TextLine("added", excerpt, differs=(0, 12)),)),
        WordDiff(TAG, (WordRun("same", excerpt, TAG), WordRun("added", excerpt))),
        RawTexts((RawText(excerpt, TAG, TAG),)),
    ]
    views, marks = [View(TAG, body, TAG, has_tree=True) for body in bodies], (MessageMark(TAG, TAG),)
    call = CallCard(TAG, TAG, (CallArgument(TAG, excerpt, views[0], path=TAG),), marks=marks)
    blocks = tuple(ContentBlock(view, TAG) for view in views)
    card = MessageCard(TAG, TAG, blocks, name=TAG, calls=(call,), answers=TAG, marks=marks, details=tree)
    changes = [ValueChange("changed", TAG, tree, card), ValueChange("added", TAG, after=excerpt)]
    changes += [ValueChange("changed", TAG, both=view) for view in views]
    drawn = values.changes(ChangeList(tuple(changes)), blames=True, edits=True)
    assert "<b onclick" not in drawn
    assert TAG in text_of(drawn)


@pytest.mark.parametrize("address", ["http://127.0.0.1:9/a.png", "data:image/svg+xml;base64,AAAA"])
def test_no_other_address_than_that_of_a_bitmap_is_loaded(address):
    bodies = [Picture("", "image", address), Prose(Excerpt(f"![a]({address})"), is_markdown=True)]
    assert "<img" not in values.card(MessageCard("m", "ai", tuple(ContentBlock(View("", b)) for b in bodies)))


def test_an_argument_of_a_call_that_is_about_to_run_is_a_button_only_where_it_can_be_edited():
    call = CallText("refund", (CallArgument("order", Excerpt('"77"')), CallArgument("n", Excerpt("2"))), "c1")
    assert text_of(values.call_line(call)) == 'refund(order="77", n=2)'
    assert buttons(values.call_line(call)) == {}
    assert buttons(values.call_line(call, "s1"))['"77"'] == ("edit_argument", '["s1", "c1", "order"]')


def test_what_is_not_in_the_state_cannot_be_blamed():
    removed = ChangeList((ValueChange("removed", "a", Excerpt("1"), is_in_state=False),))
    moved = ChangeList((ValueChange("moved", "a[2]", Excerpt("0"), Excerpt("2")),))
    assert buttons(values.changes(removed, blames=True)) == {}
    assert buttons(values.changes(moved, blames=True)) == {"blame": ("blame", "a[2]"), "pin": ("pin", "a[2]")}
    assert "from position 0 to 2" in text_of(values.changes(moved))


def test_all_of_long_code_is_copied_while_only_its_start_is_shown():
    code = "x = 1\n" * 10_000
    drawn = values.source(Folds(), "code", code)
    assert json.loads(buttons(drawn)["Copy"][1]) == code
    assert len(text_of(drawn)) < 4000
