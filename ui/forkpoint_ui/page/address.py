"""What the URL holds, so that a reload, a link, Back and Forward all lead to the same screen."""

from forkpoint_ui.page.session import Session

TABLES = ("repeat", "totals", "bisect", "playground", "overview", "check")
"""The forms that show results, and are opened again. What is typed into a form never gets into the URL."""


def address(session: Session) -> dict[str, str]:
    inspecting, form = session.inspecting, session.form
    kind, search = inspecting.query or ("", "")
    tab = "search" if (inspecting.tab, inspecting.view) == ("view", ("search",)) else inspecting.tab
    parts = {
        "graph": session.graph,
        "thread": session.thread_id,
        "snapshot": session.selected,
        "lesson": session.lesson,
        "base": inspecting.baseline,
        "tab": "" if tab == "view" or (tab == "changes" and not search) else tab,
        "search": search,
        "as": kind,
        "threads": session.browsing.search,
        "form": f"{form.name} {form.argument}".strip() if form and form.name in TABLES else "",
    }
    return {name: value for name, value in parts.items() if value}
