"""What a suite will hold, and how to run one that has been saved."""

from pathlib import Path

from markupsafe import Markup

from forkpoint.service.requests.checking import CALLS, CheckState
from forkpoint.service.requests.suites import SuiteSaved
from forkpoint_ui.page.markup import join, note, prose, tag
from forkpoint_ui.page.panes.checking import subject
from forkpoint_ui.page.panes.views import copy_button
from forkpoint_ui.reports.checks import suite_command, suite_test


def about(state: CheckState, *, is_stale: bool) -> Markup:
    setup = state.setup
    compared = "only tool calls and routes" if setup.compare == CALLS else "everything"
    ignored = [", and ignores ", tag("code", setup.ignore.strip())] if setup.ignore.strip() else None
    stale = "The code has changed since this check, so its outputs cannot be accepted. Check again."
    return join(
        note(stale, "warn") if is_stale else None,
        tag("h2", state.summary),
        tag("p.dim", subject(state.choice)),
        tag(
            "p",
            "One file with the tasks of this check, which CI runs without the database. ",
            [f"It compares {compared}", ignored, ". "],
            "It holds these threads' messages and state, without secrets.",
        ),
    )


def expectation(*, accept: bool, differs: bool) -> Markup:
    if accept:
        return tag(".dim", "The suite expects what this check gave, where that differs from the recording.")
    failing = ", so it fails on this code" if differs else ""
    return tag(".dim", f"The suite expects the recorded outputs{failing}.")


def saved(suite: SuiteSaved, graph: str | None, name: str | None) -> Markup:
    """`graph` is as on the command line, if it was given there."""
    whole, here = Path(suite.path), Path.cwd()
    path = whole.relative_to(here).as_posix() if whole.is_relative_to(here) else suite.path
    codes = {
        "In CI, from this folder": f"{suite_command(graph, path, name)} --junit report.xml",
        "Or in a pytest file": suite_test(graph, path, name),
    }
    return tag(
        ".suite-saved",
        note([suite.summary, " ", tag("code", path)], "good"),
        (tag("p.dim", prose(each)) for each in suite.notes),
        None if graph else tag("p.dim", "Name your own graph in these lines."),
        (
            [tag("h3", title), tag(".listing.raw", copy_button(code), tag("pre", code))]
            for title, code in codes.items()
        ),
    )
