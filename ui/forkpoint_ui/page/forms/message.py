"""A chat message at a snapshot where tool calls or a question still wait."""

from forkpoint.service.requests.results import SendMessage, WhatIsPassedOver
from forkpoint_ui.page.forms import fields, preview, sheet
from forkpoint_ui.page.markup import button, note
from forkpoint_ui.page.session import Form, Session

_NO_RESULT = "No result: the user sent a new message first."


def draw(session: Session, form: Form) -> None:
    passed = session.ask(WhatIsPassedOver(session.place))
    if passed.has_question:
        answer = button("Answer it instead", "form", "answer", look="link")
        warning = (
            "Not sent yet. A question waits here, and a message starts the graph again without an answer. "
        )
        fields.say("question", note([warning, answer], "warn"))
    if passed.calls:
        warning = (
            "Model providers refuse a chat in which a tool call has no result. "
            "If you send this message, the calls below do not run, and get these results before it."
        )
        fields.say("calls", note(warning, "warn"))
    # A key for each message, so that what the box kept of an earlier one does not replace it.
    unsent = session.running.unsent
    key = form.key("text", hash(unsent))
    text = fields.text_area("Message", key, unsent)
    results = tuple(
        fields.text_area(f"Result of {call}", form.key("result", n), _NO_RESULT)
        for n, call in enumerate(passed.calls)
    )
    if fields.actions().button("Send", type="primary", key="start"):
        with sheet.beside(None if text.strip() else key):
            session.follow(session.ask(SendMessage(session.place, text, session.setup(), results)))
        session.running.unsent = ""
        preview.done(session, form)
