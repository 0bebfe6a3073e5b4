"""Conditions: what they make of absent parts, which mistakes they name, and where they look."""

from typing import TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from agents import deep
from forkpoint import ForkpointError
from forkpoint.demos import support
from forkpoint.history.conditions import Condition
from forkpoint.service.records import Place
from forkpoint.service.requests.finding import CheckCondition, ClassifySearch, FindBecameTrue, SearchSteps
from forkpoint.service.requests.reported_steps import ReportSteps, StepChoice
from forkpoint.service.service import LocalEngine
from graphs import before, build

BLOCKS = [{"type": "reasoning", "reasoning": "hm"}, {"type": "text", "text": "Ah, Sorry about that"}]
STATE = {
    "messages": [
        HumanMessage("hi"),
        AIMessage("", tool_calls=[{"name": "look", "args": {"city": "Oslo"}, "id": "1"}]),
        ToolMessage("mild", tool_call_id="1"),
        AIMessage(BLOCKS, usage_metadata={"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}),
    ],
    "retries": None,
    "round": 4,
    "a key with spaces": 1,
}


@pytest.fixture
def refund(debug):
    debugger = debug(support.graph)
    end = debugger.start("Please refund order 1002, see order.pdf", "t")
    end.ask = LocalEngine(debugger).ask
    return end


@pytest.mark.parametrize(
    ("expression", "holds"),
    [
        ("any(m.tool_calls for m in messages)", True),
        ("all(m.tool_calls for m in messages)", False),
        ("any(c.args.city == 'Oslo' for m in messages for c in m.tool_calls)", True),
        ("sum(m.usage_metadata.total_tokens for m in messages) == 3", True),
        ("len([m for m in messages if m.status == 'success']) == 1", True),
        ('error == "x" or len(messages) > 1', True),
        ("retries > 2 or round > 3", True),
        ("not cart", True),
        ("cart is None and cart == null", True),
        ("cart is not None", False),
        ("cart != 1", False),
        ("messages[9].content or messages[0].content == 'hi'", True),
        ('any("sorry" in m.content.lower() for m in messages)', True),
        ('messages[-1].content.startswith("A") and "Sorry" in messages[-1]["content"]', True),
        ("messages[-1].text[:2] == 'Ah'", True),
        ("messages[-1].content[0].type == 'reasoning'", True),
        ("[b.type for m in messages[::3] for b in m.content] == ['text', 'reasoning', 'text']", True),
        ("max([m.content for m in messages], key=len).endswith('that')", True),
        ('state["a key with spaces"] == 1', True),
        ("f'{round:03}' == '%03d' % 2**2 and round(2.6) == 3", True),
    ],
)
def test_an_absent_part_is_false_and_content_is_text(expression, holds):
    condition = Condition(expression)
    assert (condition.holds(STATE), condition.slips()) == (holds, [])


def test_a_loop_goes_through_a_long_chat():
    assert Condition("all(m.content for m in messages)").holds({"messages": [HumanMessage("a")] * 12_000})


@pytest.mark.parametrize(
    "expression",
    [
        "3999999**3999999",
        "(9**999)**9999",
        "1 << 10**9",
        "'a' * 10**10",
        "[[0] * 9999] * 9999",
        "[1 for a in 'x' * 9999 for b in 'x' * 9999]",
        "'%999999999d' % 1",
        "'%(a).999999999f' % {'a': 1}",
        "'%*d' % (10**9, 1)",
        "f'{1:{10**9}}'",
        "round(1, -10**9)",
        "[y * y for y in [x * x for x in [9**999]]]",
    ],
)
def test_what_would_take_too_long_is_refused(expression):
    with pytest.raises(ForkpointError, match=r"too large|too wide|too many|more than"):
        Condition(expression)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("len(mesages) > 1", "no key `mesages`. Did you mean `messages`"),
        ("not cart", "no key `cart`. There are: `approved`"),
        ("order.totl < 0", "`order` has no `totl`. Did you mean `total`"),
        ("not messages[-1].contnet", "Did you mean `content`"),
        ("messages.content", "`messages` is of type list, which has no `content`"),
        ("approved or coupon < 'a'", "'<' not supported"),
        ("coupon.lower() == 'a'", "float has no `lower`"),
        ("order_id == 1002", "compares text with a number"),
    ],
)
def test_a_mistake_is_named(refund, expression, cause):
    for look in (refund.thread.find, refund.became_true, refund.thread.watch):
        with pytest.raises(ForkpointError, match=cause):
            look(expression)


def test_a_key_that_the_thread_has_not_written_is_no_mistake(debug):
    thread = debug(support.graph).start("Refund 1002", pause_before=["pricing"]).thread
    assert thread.find("refund > 0") == thread.find("any(m.tool_calls for m in messages)") == []


def test_an_unknown_key_beside_a_match_is_a_doubt(refund):
    found = refund.ask(SearchSteps("t", "condition", 'error == "x" or len(messages) > 1', 9))
    assert (found.ids, found.doubts[0][:29]) == ((refund.id,), "The state has no key `error`.")


def test_a_thread_without_its_graph_knows_its_keys(debug, app):
    own = app(support.graph)
    own.run({"messages": ["Refund 1002"]})
    thread = debug(None, own.path).thread("t")
    assert thread.find("order.total < 0")[0].nodes == ("subtract_coupon",)
    with pytest.raises(ForkpointError, match="Did you mean `coupon`"):
        thread.find("cupon > 1")


def test_a_condition_is_told_from_text(refund):
    conditions = ["not approved", "not aproved", 'messages[-1].content.startswith("A")', "order.total"]
    conditions += ["any(m.tool_calls for m in messages)", "totl < 0", "order.total <", "'42' in customer"]
    words = ["refund", "weather in Paris", "not found", "order.pdf", "refund order 1002", "<b>", "555-1234"]
    words += ["order is late", 'search("CDC")', "a -> b"]
    kinds = {text: refund.ask(ClassifySearch("t", text)) for text in conditions + words}
    assert kinds == dict.fromkeys(conditions, "condition") | dict.fromkeys(words, "text")


class Outer(TypedDict, total=False):
    x: int
    name: str


class Inner(TypedDict, total=False):
    x: int
    draft: str


def drafting():
    nodes = {"write": lambda s: {"draft": "bad", "x": -1}, "mend": lambda s: {"draft": "good", "x": 1}}
    inner = build("start>write write>mend", nodes, Inner).compile()
    return build("start>sub sub>z", {"sub": inner, "z": lambda s: {"x": 2}}, Outer).compile()


@pytest.mark.parametrize("expression", ["draft == 'bad'", "x < 0", "draft == 'bad' and name == 'Ada'"])
def test_what_holds_only_inside_a_subgraph_is_found(started, expression):
    end = started(drafting(), {"x": 0, "name": "Ada"})
    assert [step.nodes for step in end.thread.find(expression)] == [("write",)]
    assert end.became_true(expression).nodes == ("write",)


def test_a_graph_without_the_key_is_not_searched(started):
    thread = started(drafting(), {"x": 0, "name": "Ada"}).thread
    assert [(bool(step.ns), step.nodes) for step in thread.find("not draft")] == [(True, ("__start__",))]


def test_a_subagents_call_is_found(opened):
    _, end = opened(deep.graph)
    found = end.thread.find("any(c.name == 'restart' for c in messages[-1].tool_calls)")
    assert (found[0].nodes, end.thread.snapshot(found[0].id).path) == (("model",), ("tools",))


def test_became_true_from_inside_a_subgraph(refund):
    last = Place("t", before(refund, "pricing").inner("pricing")[-1].id)
    for expression, node in [("order.total < 0", "subtract_coupon"), ("coupon > 100", "find_coupon")]:
        assert node in refund.thread.snapshot(refund.ask(FindBecameTrue(last, expression))).nodes


def test_the_log_lists_subgraph_steps(refund):
    rows = refund.ask(ReportSteps(StepChoice("t", where="order.total == -1380")))
    assert [(*row.agents, *row.nodes) for row in rows] == [("pricing", "subtract_coupon")]


def test_a_breakpoint_on_a_mistyped_key_is_refused(refund):
    assert refund.ask(CheckCondition(" refund > 1 ")) == "refund > 1"
    with pytest.raises(ForkpointError, match="Did you mean `refund`"):
        refund.ask(CheckCondition("refnd > 1", "t"))


def test_a_run_pauses_once_at_the_subgraph_step_that_makes_it_true(refund):
    paused = before(refund, "pricing").run(pause_when="order.total < 0")
    assert (paused.status.detail, paused.inner("pricing")[-1].next) == (
        "order.total < 0 became true",
        ("add_tax",),
    )
    assert paused.run(pause_when="order.total < 0").status.name == "done"


def test_a_run_pauses_on_a_subgraphs_own_key(debug):
    paused = debug(drafting()).start({"x": 0, "name": "Ada"}, pause_when="draft == 'bad' and name == 'Ada'")
    assert paused.inner("sub")[-1].next == ("mend",)


@pytest.mark.parametrize(
    ("expression", "cause"), [("order.totl < 0", "Did you mean `total`"), ("coupon < 'a'", "not supported")]
)
def test_a_run_pauses_to_name_a_condition_that_cannot_work(debug, expression, cause):
    paused = debug(support.graph).start("Refund 1002", pause_when=expression)
    assert (paused.next, cause in paused.status.detail) == (("pricing",), True)
