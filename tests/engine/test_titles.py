"""A thread's title tells it from the others in a narrow list."""

from typing import Any, TypedDict

import pytest
from pydantic import SecretStr

from graphs import build


class Job(TypedDict, total=False):
    schema: Any
    topic: str
    email: Any
    count: int


@pytest.mark.parametrize(
    ("given", "title"),
    [
        ({"schema": {"title": "Company"}, "topic": "Acme"}, '"Acme"'),
        ({"email": {"to": "me@example.org", "subject": "Late order"}}, '"Late order"'),
        ({"email": {"id": "m7", "pages": 2, "cc": None}, "schema": None}, '"m7", pages = 2'),
        ({"email": {"subject": SecretStr("hidden"), "id": "m7"}}, '"m7"'),
        ({"email": ["a.org"], "count": 3}, 'email = ["a.org"], count = 3'),
        ({"count": 3, "email": {"subject": "Late"}}, 'count = 3, "Late"'),
        ({"count": 0}, "count = 0"),
        ({"schema": [1, 2]}, "schema = [1, 2]"),
    ],
)
def test_a_dict_is_titled_by_its_values(app, debug, given, title):
    graph = build("start>work", {"work": lambda state: {}}, Job).compile()
    app(graph).run(given)
    debugger = debug(graph, "app.sqlite")
    debugger.start(given)
    assert [thread.overview().title for thread in debugger.threads()] == [title, title]
