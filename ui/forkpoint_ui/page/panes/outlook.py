"""A preview: what saving it would change, and what would run then."""

from markupsafe import Markup

from forkpoint.service.records import Folds, Place
from forkpoint.service.requests.standing import Outlook, ReadOutlook
from forkpoint_ui.page.markup import empty, join, note, tag
from forkpoint_ui.page.panes import bar, highlights, upcoming, values
from forkpoint_ui.page.panes.controls import Controls
from forkpoint_ui.page.session import Session


def preview(outlook: Outlook, controls: Controls, folds: Folds) -> Markup:
    why = tag("span.dim", (f" · {line}" for line in outlook.explanation))
    return join(
        tag("h3", "Preview"),
        tag("", "Next: ", tag("b", bar.next_text(outlook.position.next)), why),
        [note(f"{problem}. Model providers refuse such a chat.", "warn") for problem in outlook.problems],
        values.changes(outlook.changes) or empty("The state stays as it is."),
        upcoming.listing(outlook.due, controls),
        values.source(folds, "code", outlook.code) if outlook.code else None,
    )


def draw(session: Session, place: Place, base: Place, with_code: bool) -> Markup:
    outlook = session.ask(ReadOutlook(place, base, session.folds, with_code))
    marks = highlights.style(session, outlook.position)
    return join(marks, preview(outlook, Controls.of(session), session.folds))
