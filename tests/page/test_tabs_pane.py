"""The inspector's tabs, drawn from records."""

from forkpoint.service.records import Folds, Place
from forkpoint.service.requests.finding import (
    Findings,
    FoundStep,
    OtherEnd,
    OtherEnds,
    Route,
    SideBySide,
    StepPair,
)
from forkpoint.service.requests.inspector import (
    ChatEntry,
    ChatWindow,
    MadeCall,
    NodeOutput,
    StateContents,
    StepCalls,
    StepChanges,
)
from forkpoint.service.requests.timeline import TimelineStep
from forkpoint.service.requests.values import (
    CallCard,
    ChangeList,
    ContentBlock,
    Excerpt,
    MessageCard,
    Prose,
    ValueRow,
    ValueTree,
    View,
)
from forkpoint_ui.page.panes import changes, compare, details, finding, messages
from forkpoint_ui.page.panes.controls import Controls
from markup_reading import buttons, text_of


def test_what_a_node_printed_shows_as_text_and_only_if_there_is_some():
    printed = (NodeOutput("plan", "stderr", Excerpt("<i>**slow**</i>")),)
    assert "Printed" not in changes.changes(StepChanges(ChangeList()))
    assert text_of(changes.changes(StepChanges(ChangeList(), printed=printed))).endswith(
        "Printedplanstderr<i>**slow**</i>"
    )


def test_each_result_stands_under_its_own_call():
    calls = (CallCard("", "first"), CallCard("", "second"))
    result = ChatEntry("m[1]", MessageCard("m[1]", "tool", (ContentBlock(View("", Prose(Excerpt("42")))),)))
    asking = ChatEntry("m[0]", MessageCard("m[0]", "ai", calls=calls), results=(None, result))
    drawn = messages.chats(
        [ChatWindow("m", "chat m", (asking,), earlier=7)], Controls(can_run=False), Folds()
    )
    assert "firstsecondtoolblamedetailsraw42" in text_of(drawn)
    assert buttons(drawn)["Show earlier messages (7 left)"] == ("more", "chat m")
    assert "edit" not in buttons(drawn)


def test_a_list_is_pinned_by_its_length_even_under_a_key_that_is_no_name():
    row = ValueRow("to do", "part", '["to do"]', Excerpt("[]"), is_list=True)
    drawn = details.state(StateContents(ValueTree("state ", (row,))), Controls(), Folds())
    assert buttons(drawn)["pin"] == ("pin", 'len(state["to do"])')


def test_calls_that_were_never_recorded_are_not_said_to_be_none():
    assert "recorded only for runs made here" in details.calls(StepCalls())
    assert "made no model or tool call" in details.calls(StepCalls(were_recorded=True))


def test_a_call_without_usage_shows_no_tokens():
    call = MadeCall("tool", "lookup", "tools", ValueTree("output", ()), failed=True, seconds=0.25)
    assert text_of(details.calls(StepCalls((call,)))).startswith("toollookuptools · 0.250 sError")


def test_a_model_call_shows_the_usage_that_is_known_and_names_what_is_not():
    def facts(**known):
        call = MadeCall("model", "small", "agent", ValueTree("output", ()), **known)
        return text_of(details.calls(StepCalls((call,))))

    assert "tokens unknown · cost unknown" in facts(cost="cost unknown")
    assert "1,200 in (1,000 cached), unknown out" in facts(input_tokens=1200, cached_tokens=1000)
    assert "9 out (4 reasoning) · $0.12" in facts(output_tokens=9, reasoning_tokens=4, cost="$0.12")


def test_a_search_counts_the_steps_that_it_does_not_list():
    found = Findings(("a", "b", "c"), (FoundStep(TimelineStep("a", nodes=("plan",)), "goal: Oslo"),))
    drawn = finding.hits(found, "text", selected="a")
    assert "3 steps that bring it in" in text_of(drawn)
    assert buttons(drawn)["plangoal: Oslo"] == ("jump", "a")
    assert "Show more (2 left)" in buttons(drawn)


def test_another_threads_steps_are_shown_but_cannot_be_selected():
    pair = StepPair(TimelineStep("a", summary="here"), TimelineStep("b", summary="there"), False, True)
    compared = SideBySide(Route("thread 1"), Route("thread 2"), (pair,), ChangeList(), is_one_thread=False)
    drawn = [*compare.side_by_side(compared, selected="")]
    assert "First divergencestepherestepthere" in text_of(drawn)
    assert [*buttons(drawn).values()] == [("jump", "a")]


def test_a_thread_with_one_branch_can_be_compared_with_another_thread():
    drawn = [*compare.choices(OtherEnds(threads=(OtherEnd(Place("a b"), "a b", ": hello"),)))]
    assert "This thread has one branch." in text_of(drawn)
    assert buttons(drawn) == {"a b: hello": ("compare", " a b")}
