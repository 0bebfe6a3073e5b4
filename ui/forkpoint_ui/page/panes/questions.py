"""The questions of the selected step, and what each was answered."""

from collections.abc import Iterator

from markupsafe import Markup

from forkpoint.service.requests.questions import QuestionBrief, QuestionList
from forkpoint_ui.page.markup import Child, button, join, more, note, prose, tag


def asker(question: QuestionBrief) -> Markup:
    """Middleware asks on its agent's behalf."""
    is_middleware = question.is_review and question.node.endswith(".after_model")
    name = question.agent or ("The agent" if is_middleware else question.node)
    task = tag("span.dim", f" ({question.task})") if question.task else None
    return join(tag("b", name, title=question.node), task)


def asks(question: QuestionBrief) -> str:
    if not question.text:
        return " asked a question whose text LangGraph did not keep. "
    return f" asks to run {question.text} " if question.is_approval else f" asks: {question.text} "


def _banner(question: QuestionBrief, offered: str) -> Markup:
    parts: list[Child] = [asker(question), asks(question)]
    if question.answer:
        parts.append(f"Answered: {question.answer} ")
    if offered:
        parts.append(button(offered, "form", f"answer {question.id}", look="link"))
    if question.stale:
        parts.append("It asked this before your change: Continue asks again.")
    if question.note:
        parts.append(tag("p.dim", prose(question.note)))
    return note(parts, "warn" if question.pending else "info")


def banners(asked: QuestionList, can_run: bool) -> Iterator[Child]:
    several_wait = sum(each.pending for each in asked.shown) > 1
    for each in asked.shown:
        if each.pending:
            offered = "Answer only this" if several_wait and not each.stale else ""
        else:
            offered = "Answer differently"
        yield _banner(each, offered if can_run else "")
    yield more("questions", asked.hidden, "more questions")
