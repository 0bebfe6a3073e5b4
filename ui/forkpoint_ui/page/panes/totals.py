"""A thread's tokens, time and cost as a table, with what the figures lack."""

from collections.abc import Iterator

from markupsafe import Markup

from forkpoint.service.requests.measuring import TotalsBy, UsageTotal, UsageTotals
from forkpoint_ui.page.markup import button, empty, tag

_COLUMNS = {
    "Cost": "At list prices",
    "Model calls": "",
    "Tool calls": "Those that ran here",
    "Input": "Tokens",
    "Cached": "Of the input tokens",
    "Output": "Tokens",
    "Reasoning": "Of the output tokens",
    "Seconds": "The calls' times added up, so calls at once or inside each other count in full",
}


def _figures(total: UsageTotal) -> tuple[str, ...]:
    counts = (f"{count:,}" if count else "" for count in (total.model_calls, total.tool_calls))
    tokens = total.input_tokens, total.cached_tokens, total.output_tokens, total.reasoning_tokens
    return total.cost, *counts, *tokens, total.seconds


def _row(total: UsageTotal, heaviest: int = 0) -> Markup:
    name = button(total.name, "jump", total.step_id, look="link") if total.step_id else total.name
    share = f"--share: {total.weight / heaviest:.1%}" if heaviest else None
    cells = (tag("td.dim" if text == "unknown" else "td", text) for text in _figures(total))
    return tag("tr", tag("th", name, scope="row", title=total.name, style=share), cells)


def _remarks(usage: UsageTotals, whole: UsageTotal, by: TotalsBy) -> Iterator[str]:
    if any(text.startswith("≥") for text in _figures(whole)):
        yield "≥ marks a partial total: some calls do not report that figure."
    if usage.unpriced:
        yield (
            f"The cost is unknown for calls of {', '.join(usage.unpriced)}. "
            "A price needs the call's tokens, a listed model and a known server."
        )
    if usage.has_apps_steps:
        yield (
            "The app's steps count by the replies that they stored, priced by the model's name. "
            "Their tool calls, and model calls that left no message, are not counted."
        )
    if by == "branch":
        yield (
            "Steps that branches share count for each. "
            "Results that a branch took over in the middle of a step count where they were made."
        )
    if usage.left_out:
        yield f"These are the costliest. The CSV has the other {usage.left_out:,}."


def table(usage: UsageTotals, by: TotalsBy) -> Markup:
    if usage.whole is None:
        return empty("This thread has no recorded calls, and none of its messages is a model's reply.")
    heaviest = max((row.weight for row in usage.rows), default=0)
    head = (tag("th", name, scope="col", title=hint or None) for name, hint in _COLUMNS.items())
    return tag(
        ".totals",
        tag(
            "table",
            tag("thead", tag("tr", tag("th", by.capitalize(), scope="col"), head)),
            tag("tbody.whole-thread", _row(usage.whole)),
            tag("tbody", (_row(row, heaviest) for row in usage.rows)),
        ),
        (tag("p.dim", remark) for remark in _remarks(usage, usage.whole, by)),
    )
