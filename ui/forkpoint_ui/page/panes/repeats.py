"""The outcomes of a batch of repeats, the commonest first."""

from markupsafe import Markup

from forkpoint.service.records import Folds
from forkpoint.service.requests.measuring import RepeatOutcome, RepeatsState
from forkpoint_ui.page.markup import button, more, note, tag

_OUTCOMES = 30
_RUNS = 10


def _card(outcome: RepeatOutcome, finished: int, shown: int, value_name: str) -> Markup:
    facts = {
        "status": outcome.status if outcome.status != "done" and outcome.status not in outcome.label else "",
        "error": outcome.error,
        "calls": outcome.calls,
        "reply": outcome.reply,
        value_name: outcome.value,
    }
    rows = [[tag("dt", name), tag("dd", text)] for name, text in facts.items() if text]
    if outcome.path:
        rows.append([tag("dt", "path"), tag("dd.cut.dim", outcome.path, title=outcome.path)])
    runs = [
        button(str(n), "jump", end, look="link", title="Open this run's last step")
        for n, end in enumerate(outcome.ends[:shown], 1)
    ]
    hidden = more(f"runs {outcome.ends[0]}", len(outcome.ends) - shown)
    rows.append([tag("dt", "open"), tag("dd.line.wrap", runs, hidden)])
    count = tag("b.count", f"{len(outcome.ends)} of {finished}")
    return tag(".outcome", tag(".line", count, tag("b.grow", outcome.label)), tag("dl", rows))


def table(state: RepeatsState, folds: Folds, *, has_expression: bool) -> Markup:
    size, value_name = folds.window("outcomes", _OUTCOMES), "value" if has_expression else "changed"
    return tag(
        ".outcomes",
        note(state.problem, "error") if state.problem else None,
        (
            _card(each, state.finished, folds.window(f"runs {each.ends[0]}", _RUNS), value_name)
            for each in state.outcomes[:size]
        ),
        more("outcomes", len(state.outcomes) - size),
    )
