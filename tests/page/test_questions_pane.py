"""The banners of a step's questions."""

from dataclasses import replace

from forkpoint.service.requests.questions import QuestionBrief, QuestionList
from forkpoint_ui.page.markup import join
from forkpoint_ui.page.panes.questions import banners
from markup_reading import text_of

PAST = QuestionBrief("q1", "ask", '"Where?"', answer='"Oslo"')


def drawn(*questions, can_run=True, hidden=0):
    return join(banners(QuestionList(questions, hidden), can_run))


def test_each_button_names_its_own_question():
    waiting = [QuestionBrief(key, "ask", '"When?"', pending=True) for key in ("q2", "q3")]
    assert text_of(drawn(PAST)) == 'ask asks: "Where?" Answered: "Oslo" Answer differently'
    assert all(f'data-arg="answer {key}"' in drawn(PAST, *waiting) for key in ("q1", "q2", "q3"))
    assert "<button" not in drawn(waiting[0]) + drawn(PAST, can_run=False)


def test_a_review_names_its_subagent_and_task_as_text():
    node = "tools:HumanInTheLoopMiddleware.after_model"
    review = QuestionBrief("q", node, "pay(5)", pending=True, agent="clerk", task="<i>Ann", is_review=True)
    assert text_of(drawn(review)).strip() == "clerk (<i>Ann) asks: pay(5)"
    assert "asks to run pay(5)" in text_of(drawn(replace(review, is_approval=True)))


def test_what_is_not_known_or_not_shown_is_said():
    said = text_of(drawn(QuestionBrief("q", "ask", "", answer="1"), hidden=3))
    assert "LangGraph did not keep" in said
    assert "more questions (3 left)" in said
