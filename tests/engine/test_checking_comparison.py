"""How two outputs of a task are compared, and what their difference is called."""

import pytest
from langchain_core.messages import HumanMessage, RemoveMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph

from forkpoint import ForkpointError
from forkpoint.checking.comparing import Comparison
from forkpoint.checking.grouping import grouped
from forkpoint.checking.recorded import Planned
from forkpoint.checking.verdict import Result
from forkpoint.index.causes import cause_of

TASK = Planned("t", "step", "model", "path")


def reply(text="", *calls, then=("tools",), **more):
    message = {"role": "ai", "content": text}
    message |= {"tool_calls": [{"name": name, "args": args} for name, args in calls]} if calls else {}
    return {"messages": [message], "(next)": [*then], **more}


def judged(before, after, *options):
    return Comparison(*options).verdict(Result(TASK, "finished", before=before, after=after))


PAY, LOOK = ("pay", {"sum": 1, "at": 1}), ("look", {})


@pytest.mark.parametrize(
    ("after", "kind", "label", "among_calls"),
    [
        (reply("Hi", PAY, LOOK), "same", "same", "same"),
        (reply("Hi", PAY), "calls", "look → no call", "calls"),
        (reply("Hi", LOOK, LOOK), "calls", "pay + look → look ×2", "calls"),
        (reply("Hi", LOOK, PAY), "calls", "the same calls in another order", "calls"),
        (reply("Hi", ("pay", {"sum": True, "at": 1}), LOOK), "arguments", "pay: other sum", "arguments"),
        (reply("Hi", PAY, LOOK, then=()), "route", "route tools → end", "route"),
        (reply("Ho", PAY, LOOK), "text", "other text", "same"),
        (reply("Hi", PAY, LOOK, total=3), "state", "other total", "same"),
    ],
)
def test_a_difference_is_named_by_its_weightiest_part(after, kind, label, among_calls):
    before = reply("Hi", PAY, LOOK)
    verdict = judged(before, after)
    assert (verdict.kind, verdict.label, judged(before, after, " Calls").kind) == (kind, label, among_calls)


def stamped(at):
    sent = {"node": "work", "arg": {"order": {"at": at}}}
    return reply("", ("pay", {"sum": 1, "at": at}), then=[sent], order={"at": at}, **{"a, b": [0, at]})


@pytest.mark.parametrize(
    "ignore",
    [
        '**.at, ["a, b"][-1]',
        '\ufeff ** . AT \r\n\r\n ["A, b"][ 1 ] ,',
        ["messages[*].tool_calls[].args.at", "order.*", "a*b"],
        ["*.0.tool_*.*.args.a*", "order", '["a, b"].**'],
    ],
)
def test_ignored_paths_hide_only_what_they_name(ignore):
    comparison = Comparison("all", ignore)
    assert comparison.verdict(Result(TASK, "finished", before=stamped(1), after=stamped(2))).outcome == "same"
    assert comparison.notes == []
    other = stamped(2)
    other["messages"][0]["tool_calls"][0]["args"]["sum"] = 2
    assert judged(stamped(1), other, "all", ignore).label == "pay: other sum"


@pytest.mark.parametrize("path", ["messages[*].tool_calls[*].args.at", "tool_calls[*].args.at"])
def test_among_calls_a_path_of_either_diff_is_ignored(path):
    assert judged(stamped(1), stamped(2), "calls", path).outcome == "same"


def test_a_path_that_matches_nothing_hides_nothing_and_is_named():
    comparison = Comparison("all", "at, order.at, order")
    assert comparison.notes == []
    assert comparison.verdict(Result(TASK, "finished", before=stamped(1), after=stamped(2))).changes
    assert comparison.notes == [
        "The ignored path `at` matched nothing. For that key at any depth, write `**.at`."
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("some",), "not `some`"),
        (("all", "a[1"), "is not a path"),
        (("all", "a..b"), "is not a path"),
        (("all", 'a["b'), "is not a path"),
        (("all", "*"), "would ignore everything"),
        (("all", [3]), "3 is none"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(ForkpointError, match=cause):
        Comparison(*options)


def test_failures_are_grouped_by_cause_and_skips_by_the_tool():
    endings = [("failed", f"KeyError('{order}')") for order in ("1002", "A-77123")]
    endings += [("failed", f"Error code: {status}") for status in (429, 500)]
    endings += [("skipped", f'needs refund("{order}")') for order in "abc"]
    groups = grouped(Comparison().verdict(Result(TASK, *each)) for each in endings)
    assert [*map(str, groups)] == [
        "2 × KeyError('…')",
        "1 × Error code: 429",
        "1 × Error code: 500",
        "3 × needs refund",
    ]


@pytest.mark.parametrize(
    ("then", "today", "path"),
    [
        (RemoveMessage("a"), RemoveMessage("b"), "messages[0].removes"),
        (
            ToolMessage("No", tool_call_id="1"),
            ToolMessage("No", tool_call_id="1", status="error"),
            "messages[0].status",
        ),
    ],
)
def test_messages_with_the_same_text_may_differ_in_their_effect(app, debug, then, today, path):
    def writing(message):
        builder = StateGraph(MessagesState).add_node("step", lambda state: {"messages": [message]})
        return builder.add_edge(START, "step").compile()

    own = app(writing(then))
    own.run({"messages": [HumanMessage("One", id="a"), HumanMessage("Two", id="b")]})
    found = [next(debug(writing(each), own.path).check("step")).changes for each in (then, today)]
    assert [[change.path for change in changes] for changes in found] == [[], [path]]


@pytest.mark.parametrize(
    ("error", "particulars"),
    [
        ("KeyError('There is no order {}')", ("77", "404", "A-77123", "ORD1234")),
        ("LookupError('{} has no account')", ("ann@example.com", "bob@example.org")),
        ("APIError('Error code: 529, request {}')", ("req_011CSHoEeqs5C35K2", "req_011CXk9TzzAb7Q1Lm")),
    ],
)
def test_a_check_and_the_overview_find_the_same_causes(error, particulars):
    errors = [*map(error.format, particulars)]
    [group] = grouped(Comparison().verdict(Result(TASK, "failed", each)) for each in errors)
    assert {*map(cause_of, errors)} == {group.label.replace("…", "#")}
