"""Each decision that a per-call approval allows can be given, whatever the model asked for."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware

from agents.model import Scripted, call
from agents.world import pay
from forkpoint import ForkpointError
from forkpoint.travel.answers import Decision, answer_for, reviews

pytestmark = pytest.mark.needs("per-call approval")


def asking(started, arguments, allowed=True):
    approval = HumanInTheLoopMiddleware({"pay": allowed}, interrupt_mode="per_call")
    model = Scripted(role="teller", turns=[[call("pay", **arguments)], "Paid"])
    return started(create_agent(model, [pay], middleware=[approval]), {"messages": ["pay"]})


@pytest.mark.parametrize("arguments", [{"amount": "lots"}, {}, {"amount": 5}])
def test_arguments_can_be_edited_even_if_the_models_own_are_invalid(started, effects, arguments):
    paused = asking(started, arguments)
    (question,) = paused.questions
    (review,) = reviews(question)
    assert review.choices == ("approve", "edit", "reject", "respond")
    assert [(field.name, field.kind) for field in review.fields] == [("amount", "integer")]
    with pytest.raises(ForkpointError, match=r"edited_action\.args\.amount: 'few' is not of type 'integer'"):
        paused.answer(answer_for(question, [Decision("edit", {"amount": "few"})]))
    assert paused.answer(answer_for(question, [Decision("edit", {"amount": 7})])).status.name == "done"
    assert len(effects) == 1 and "7" in str(effects)


@pytest.mark.parametrize("allowed", [["edit"], ["approve"], ["approve", "reject"]])
def test_only_the_allowed_decisions_are_offered(started, allowed):
    paused = asking(started, {"amount": "lots"}, {"allowed_decisions": allowed})
    assert reviews(paused.questions[0])[0].choices == tuple(allowed)
    with pytest.raises(ForkpointError, match='not "respond"'):
        paused.answer({"type": "respond", "message": "no"})
