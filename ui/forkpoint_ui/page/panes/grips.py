"""The borders between panes. Dragging one resizes its pane, and its button hides it."""

from markupsafe import Markup

from forkpoint_ui.page import components
from forkpoint_ui.page.markup import button, tag

KEYS = {"threads": "q", "timeline": "w", "diagram": "y"}


def grip(pane: str) -> Markup:
    """Which of the two buttons shows is up to layout.css, since only the browser knows what is hidden."""
    is_across = pane == "diagram"
    bar = tag(
        "",
        role="separator",
        tabindex=0,
        data_pane=pane,
        aria_label=f"Resize the {pane}",
        aria_orientation="horizontal" if is_across else "vertical",
        title="Drag to resize. A double click resets",
    )
    hide = tag(
        "button.hide",
        type="button",
        data_act="pane",
        data_arg=pane,
        aria_label=f"Hide the {pane}",
        title=f"Hide the {pane} ({KEYS[pane].upper()})",
    )
    show = button(f"Show the {pane}", "pane", pane, look="show", key=KEYS[pane])
    return tag(".grip.across" if is_across else ".grip.down", bar, hide, show)


def draw(pane: str) -> None:
    components.pane(f"grip-{pane}", grip(pane))
