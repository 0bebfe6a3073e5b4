"""Reads a pane's markup as its user would, without a browser."""

from html.parser import HTMLParser

from forkpoint_ui.page.markup import join


class _Reading(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.text, self.buttons, self._open = "", {}, None
        self.feed(str(join(markup)))

    def handle_starttag(self, tag, attrs):
        if tag == "button":
            self._open = len(self.text), dict(attrs)

    def handle_endtag(self, tag):
        if tag == "button":
            start, attributes = self._open
            self.buttons[self.text[start:]] = attributes["data-act"], attributes["data-arg"]

    def handle_data(self, data):
        self.text += data


def text_of(markup):
    return _Reading(markup).text


def buttons(markup):
    """Each button's event and argument, by its label."""
    return _Reading(markup).buttons
