"""The questions of the selected step, and what each was answered."""

from markupsafe import Markup

from forkpoint.service.requests.questions import QuestionBrief, QuestionList
from forkpoint_ui.page.markup import Child, button, more, note, prose, tag


def _banner(question: QuestionBrief, can_run: bool) -> Markup:
    parts: list[Child] = [tag("b", question.node), " asks: ", question.text, " "]
    if question.answer:
        parts.append(f"Answered: {question.answer} ")
    if can_run and not question.pending:
        parts.append(button("Answer differently", "form", f"answer {question.id}", look="link"))
    if question.stale:
        parts.append("It asked this before your change: Continue asks again.")
    if question.note:
        parts.append(tag("p.dim", prose(question.note)))
    return note(parts, "warn" if question.pending else "info")


def banners(asked: QuestionList, can_run: bool) -> Child:
    return [
        [_banner(each, can_run) for each in asked.shown],
        more("questions", asked.hidden, "more questions"),
    ]
