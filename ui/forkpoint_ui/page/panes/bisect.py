"""A bisect's finding, and the rate of bad outcomes along the run."""

from markupsafe import Markup

from forkpoint.service.requests.bisect import BisectForecast, BisectState, BisectStep
from forkpoint_ui.page.markup import button, note, tag
from forkpoint_ui.wording import counted

_LOOKS = {"found": "good", "running": "info"}


def forecast(coming: BisectForecast) -> Markup:
    steps = counted(coming.steps, "step")
    most = f" The whole budget: {coming.most_cost}." if coming.most_cost else ""
    return tag(".dim", f"{steps} to search, in about {coming.runs} runs. {coming.cost}.{most}")


def _rate(step: BisectStep) -> Markup:
    """A dot at the share of bad outcomes, on a band that spans its interval."""
    if step.interval is None:
        return tag(".rate.untried")
    low, high = step.interval
    share = len(step.bad) / (len(step.bad) + len(step.good))
    text = f"{share:.0%} bad (95% interval: {low:.0%} to {high:.0%})"
    band = tag("span.band", style=f"left:{low:.1%};width:{high - low:.1%}")
    dot = tag(f"span.dot.{'rescued' if step.good else 'lost'}", style=f"left:{share:.1%}")
    return tag(".rate", band, dot, title=text, role="img", aria_label=text)


def _counts(step: BisectStep) -> Markup:
    judged = [
        button(
            f"{len(ends)} {name}", "jump", ends[0], look=f"link.ended-{name}", title="Open one of these runs"
        )
        for name, ends in (("good", step.good), ("bad", step.bad))
        if ends
    ]
    others = [
        tag("span.dim", f"{n} {name}")
        for name, n in (("not judged", step.untold), ("running", step.running))
        if n
    ]
    return tag(".counts", judged, others)


def _row(step: BisectStep) -> Markup:
    name = [
        tag("b", step.name.removeprefix("step ").replace(", ", " ", 1)),
        " ",
        tag("span.dim", step.summary),
    ]
    return tag(
        ".suspect.deciding" if step.is_answer else ".suspect",
        tag(".gap.dim", f"{step.skipped:,} more without runs") if step.skipped else None,
        button(name, "jump", step.id, look="link.cut", title=step.summary) if step.id else tag(".cut", name),
        _rate(step),
        _counts(step),
        tag(".chance", step.chance),
    )


def _untold(state: BisectState) -> Markup | None:
    if not state.untold:
        return None
    rows = (
        tag(
            "li",
            f"{each.count} × ",
            button(each.reason, "jump", each.end, look="link") if each.end else each.reason,
        )
        for each in state.untold
    )
    return tag(".untold", "These runs stopped short, and count as neither good nor bad:", tag("ul", rows))


def result(state: BisectState) -> Markup:
    look = "primary" if state.verdict == "found" else ""
    leads = [
        button("Open its prompt", "deciding_step", state.step, look=look) if state.step else None,
        button("Compare a good and a bad run", "good_and_bad", f"{state.good} {state.bad}")
        if state.good
        else None,
        tag("span.dim", f"{state.runs} of at most {state.budget} runs · {state.cost}"),
    ]
    early = f"{state.bad_early} of the bad runs stopped short, with the condition already true."
    axis = tag(".axis", tag("span", "0%"), tag("span", "bad"), tag("span", "100%"))
    chance = tag(".chance", "Decides", title="The probability that this is the deciding step")
    return tag(
        ".bisect",
        note(state.problem, "error") if state.problem else None,
        tag(f".finding.note.{_LOOKS.get(state.verdict, 'warn')}", state.finding, data_verdict=state.verdict),
        tag(".line.wrap", leads),
        _untold(state),
        tag(".untold.dim", early) if state.bad_early else None,
        tag(".suspect.heads.dim", tag("", "Rerun from before"), axis, tag("", "Runs"), chance),
        map(_row, state.steps),
    )
