"""The playground's replies, grouped by decision beside the original's, and a change as a diff."""

import json

from markupsafe import Markup

from forkpoint.service.requests.playground import (
    VARIANT_CHANGE,
    AlikeReplies,
    DecisionGroup,
    PromptDiff,
    PromptReview,
    VariantList,
    VariantRow,
)
from forkpoint.service.requests.values import View
from forkpoint_ui.page.markup import Child, button, empty, join, more, note, tag
from forkpoint_ui.page.panes import values, views
from forkpoint_ui.page.panes.prompt import WHAT_RUNS

_SHADES = 6
_UNCHANGED = "The request as it was"
_REBUILT = "It was rebuilt from today's code."
_RECORDED = f"To reach the app's client, Sample first rebuilds the request. {WHAT_RUNS}"


def unbuilt(snapshot_id: str, failure: str) -> Markup:
    return join(
        note(failure, "error") if failure else None,
        tag(
            "p",
            f"This request has to be rebuilt from today's code first. {WHAT_RUNS} "
            "Variants that were sampled here are kept.",
        ),
        button("Rebuild the request", "rebuild", snapshot_id, look="primary"),
    )


def forecast(review: PromptReview) -> Markup:
    said = f"times. Their tool calls are not run. {review.forecast}"
    return tag(".dim.forecast", said)


def status(review: PromptReview) -> Markup:
    if review.fault:
        return tag(".typed-change", note(f"Cannot be sent: {review.fault}", "error"))
    said = [tag("span.dim", "Changed: "), review.changed] if review.changed else tag("span.dim", "No changes")
    return tag(".typed-change", said)


def _copy(name: str, text: str, look: str = "") -> Markup:
    return button(name, "copy", json.dumps(text), look=look)


def _diff(diff: PromptDiff) -> Markup:
    parts = [
        tag(
            ".change",
            tag(
                ".line",
                tag("b.grow", each.name),
                _copy("Copy new text", each.text, "quiet") if each.text else None,
            ),
            views.body(View(each.name, each.lines)),
        )
        for each in diff.parts
    ]
    return join(parts or tag("pre", diff.text), _copy("Copy as a diff", diff.text))


def typed_change(review: PromptReview) -> Markup:
    if review.fault:
        return empty("The diff shows once the request can be sent.")
    return _diff(review.diff) if review.diff.text else empty("Change the request, and its diff shows here.")


def _shade(group: DecisionGroup) -> str:
    if group.shade is None:
        return "spoilt"
    return f"shade{group.shade and (group.shade - 1) % (_SHADES - 1) + 1}"


def _bar(row: VariantRow) -> Markup:
    pieces = (
        tag(f"span.{_shade(each)}", style=f"flex-grow: {each.count}", title=f"{each.count} {each.name}")
        for each in row.groups
    )
    return tag("span.shares", pieces)


def _row(row: VariantRow, found: VariantList) -> Markup:
    is_shown, is_against = (bool(each and each.id == row.id) for each in (found.shown, found.against))
    name = row.changed or _UNCHANGED
    head = tag(
        "span.line",
        tag("span.grow", name, title=name),
        tag("span.badge.paused", "earlier code", title="The request has changed since")
        if row.is_stale
        else None,
    )
    tally = tag("span.line", _bar(row), tag("b.grow", row.summary or "No replies yet", title=row.summary))
    compare = button(
        "Compare", "compare_variant", "" if is_against else row.id, look="on" if is_against else ""
    )
    pick = button([head, tally], "show_variant", row.id, look="item.on" if is_shown else "item")
    return tag(".variant.line", pick, None if is_shown else compare)


def _reply(alike: AlikeReplies, group: DecisionGroup, variant: str) -> Markup:
    times = tag("span.dim.grow", f"{alike.count} alike" if 1 < alike.count < group.count else "")
    if alike.message is None:
        return tag(".reply", tag("pre.spoilt", alike.error), tag(".line", times))
    use = button("Continue from this reply", "use_sample", f"{variant} {alike.index}", look="link")
    return tag(".reply", values.card(alike.message), tag(".line", times, use) if variant else None)


def _group(group: DecisionGroup, count: str, variant: str = "") -> Markup:
    same = tag("span.badge", "as the original") if variant and group.shade == 0 else None
    return tag(
        f".decision.{_shade(group)}",
        tag(".line", tag("b.count", count), tag("b.grow", group.name, title=group.name), same),
        (_reply(each, group, variant) for each in group.replies),
        more(group.part, group.hidden, "other replies"),
    )


def _groups(row: VariantRow) -> Child:
    total = sum(group.count for group in row.groups)
    return [_group(group, f"{group.count} of {total}", row.id) for group in row.groups]


def _about(found: VariantList, shown: VariantRow) -> Markup:
    is_open = found.diff is not None
    tools = tag(
        ".line.wrap.variant-tools",
        button("Hide the change" if is_open else "Show the change", "flip", VARIANT_CHANGE, look="link"),
        button(
            "Reopen",
            "reopen_variant",
            shown.id,
            look="link",
            title="Put it in the fields, over what is typed",
        ),
        button(
            "Delete", "delete_variant", shown.id, look="link", title="Delete this variant and its replies"
        ),
        button(
            "Try on many threads",
            "check_variant",
            shown.id,
            look="link",
            title="Make this change to the same node's requests in other threads",
        )
        if shown.changed
        else None,
        tag("span.dim", f"Spent {shown.spent}") if shown.spent else None,
    )
    if found.diff is None:
        return tools
    return join(tools, _diff(found.diff) if found.diff.text else tag("p.dim", "Nothing differs."))


def _original(group: DecisionGroup | None) -> Markup:
    return (
        _group(group, "Original") if group else tag("p.dim", "The thread does not hold the original reply.")
    )


def replies(found: VariantList, *, is_rebuilt: bool) -> Markup:
    shown, against = found.shown, found.against
    if shown is None:
        hint = "Sample the request as it is, to see how often the model decides so. Then change it."
        return tag(
            ".replies", _original(found.original), empty(f"{hint} {_REBUILT if is_rebuilt else _RECORDED}")
        )
    progress = tag(
        ".line",
        tag("progress", value=found.arrived, max=found.asked),
        tag("span.dim", f"{found.arrived} of {found.asked} replies"),
    )
    if against:
        sides = (tag("", tag("h3", row.changed or _UNCHANGED), _groups(row)) for row in (against, shown))
        groups = tag(".decisions", sides)
    else:
        groups = tag(".decisions", _original(found.original), _groups(shown))
    return tag(
        ".replies",
        progress if found.asked else None,
        note(found.problem, "error") if found.problem else None,
        tag(".variants", (_row(row, found) for row in found.rows), data_scroll="variants"),
        _about(found, shown),
        groups,
    )
