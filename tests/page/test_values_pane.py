"""Trees, messages and changes, drawn from records."""

from forkpoint.service.records import Folds
from forkpoint.service.requests.values import (
    CallText,
    ChangeList,
    ContentBlock,
    Excerpt,
    MessageCard,
    ValueChange,
    ValueRow,
    ValueTree,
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
        "Show more characters (4,000 left)": ("more", "state essay"),
        "Show more (1,200 left)": ("more", "state "),
    }
    assert "dict of 1 {total: 3}" in text_of(drawn)


def test_stored_text_stays_text_in_every_place():
    excerpt = Excerpt(TAG)
    tree = ValueTree(TAG, (ValueRow(TAG, TAG, TAG, excerpt, kind=TAG),), hidden=1)
    card = MessageCard(
        TAG,
        TAG,
        excerpt,
        TAG,
        blocks=(ContentBlock(TAG, excerpt),),
        calls=(CallText(TAG, excerpt),),
        details=tree,
    )
    words = WordDiff(TAG, (WordRun("same", excerpt, TAG), WordRun("added", excerpt)))
    changes = [ValueChange("changed", TAG, card, tree), ValueChange("changed", TAG, words=words)]
    drawn = values.changes(ChangeList((*changes, ValueChange("added", TAG, after=excerpt))), blames=True)
    assert "<b onclick" not in drawn
    assert TAG in text_of(drawn)


def test_only_an_image_that_is_held_in_the_message_is_loaded():
    addresses = ["data:image/png;base64,AAAA", "http://127.0.0.1:9/a.png", "data:image/svg+xml;base64,AAAA"]
    blocks = tuple(ContentBlock("image", Excerpt(address)) for address in addresses)
    drawn = values.card(MessageCard("m", "human", Excerpt("![a](http://127.0.0.1:9/b.png)"), blocks=blocks))
    assert drawn.count("<img") == 1
    assert f'src="{addresses[0]}"' in drawn
    assert text_of(drawn).count("image, not loaded") == 2


def test_what_is_not_in_the_state_cannot_be_blamed():
    removed = ChangeList((ValueChange("removed", "a", Excerpt("1"), is_in_state=False),))
    moved = ChangeList((ValueChange("moved", "a[2]", Excerpt("0"), Excerpt("2")),))
    assert buttons(values.changes(removed, blames=True)) == {}
    assert buttons(values.changes(moved, blames=True)) == {"blame": ("blame", "a[2]"), "pin": ("pin", "a[2]")}
    assert "from position 0 to 2" in text_of(values.changes(moved))


def test_code_can_be_copied_only_when_all_of_it_is_shown():
    code = "x = 1\n" * 10_000
    assert "Copy" not in buttons(values.source(Folds(), "code", code))
    whole = values.source(Folds(windows=(("code", 3),)), "code", code)
    assert text_of(whole) == f"Copy{code}"
