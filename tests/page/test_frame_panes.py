"""The thread's heading, the thread list, the lesson and the notes on what is missing, drawn from records."""

import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from forkpoint.service.requests.status import EngineStatus
from forkpoint.service.requests.threads import Lack, ListedThread, ThreadFacts, ThreadPage
from forkpoint_ui.lessons.files import bundled
from forkpoint_ui.page.forms import guides
from forkpoint_ui.page.panes import grips, lesson, needs, threads, timeline

STATUS = EngineStatus("/app/.venv/bin/python", "3.11.9", "1.0.10", generation="1", has_graph=True)
HOSTILE = "<img src=x>"


def test_the_heading_offers_a_deleted_branch_back_only_if_there_is_one():
    assert "Bring back" in timeline.heading("shop", "1", ThreadFacts(can_undo_delete=True))
    assert "Bring back" not in timeline.heading("shop", "1", ThreadFacts())


def test_the_list_gives_the_open_threads_neighbours_the_bracket_keys():
    found = ThreadPage(tuple(ListedThread(name, "done") for name in "abc"), has_more=True)
    html = threads.listing(found, opened="b")
    assert 'data-arg="a" data-key="["' in html
    assert 'data-arg="c" data-key="]"' in html
    assert "Older" in html
    assert "Newer" not in html


def test_an_empty_list_says_whether_the_search_emptied_it():
    assert "No threads yet" in threads.listing(ThreadPage(()), None)
    assert "none of this graph" in threads.listing(ThreadPage((), has_other_graphs=True), None)
    assert "No thread matches" in threads.listing(ThreadPage(()), None, search="refund")


def test_stored_text_stays_text():
    for html in (
        threads.listing(ThreadPage((ListedThread(HOSTILE, "done", HOSTILE),)), None),
        threads.runtime(replace(STATUS, interpreter=HOSTILE)),
        timeline.heading(HOSTILE, HOSTILE, ThreadFacts()),
        needs.graph_note(replace(STATUS, read_only=HOSTILE)),
    ):
        assert "<img" not in html
        assert "&lt;img" in html


def test_the_interpreter_and_its_langgraph_are_named():
    html = threads.runtime(STATUS)
    assert "LangGraph 1.0.10, Python 3.11.9" in html
    assert 'title="The graph runs in /app/.venv/bin/python.' in html


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("{project}/.venv/bin/python", ".venv/bin/python"),
        ("/home/ann/conda/envs/agents/bin/python", "…/agents/bin/python"),
        ("/usr/bin/python3", "/usr/bin/python3"),
        (sys.executable, "Forkpoint&#39;s own"),
    ],
)
def test_the_interpreter_is_shown_without_private_folders(tmp_path, path, shown):
    assert f"<bdi>{shown}</bdi>" in threads.runtime(
        replace(STATUS, interpreter=path.format(project=tmp_path))
    )


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"has_graph": False}, "forkpoint agent.py:graph"),
        ({"has_graph": False, "load_error": "No module"}, "Mend it and save"),
        (
            {"has_graph": False, "read_only": "LangGraph 0.6 is too old."},
            "read-only. LangGraph 0.6 is too old.",
        ),
        ({"is_stale": True, "is_busy": True}, "when the runs under way have ended"),
    ],
)
def test_the_page_says_why_the_graph_cannot_be_used(change, said):
    assert said in needs.graph_note(replace(STATUS, **change))


def test_the_list_of_keys_has_every_buttons_key():
    sources = "".join(path.read_text() for path in Path(grips.__file__).parents[1].rglob("*.py"))
    used = {*re.findall(r'\bkey="(.)"', sources), *grips.KEYS.values()}
    assert used <= {key.lower() for keys in guides.KEYS for key in keys.split()}


def test_a_working_graph_needs_no_note():
    assert needs.graph_note(replace(STATUS, is_busy=True)) is None


def test_what_a_run_lacks_comes_with_the_way_to_give_it():
    values, store = needs.note_on(Lack("`user`", has_values=True)), needs.note_on(Lack("it", has_store=True))
    assert ("Give the values" in values, "empty store" in values) == (True, False)
    assert ("Give the values" in store, "empty store" in store) == (False, True)


def test_a_lesson_offers_its_current_step_and_at_its_end_the_next_lesson():
    first, second, *_ = bundled().values()
    assert 'data-act="do_it" data-arg="1"' in lesson.card(first, 1, second)
    assert f'data-act="lesson" data-arg="{second.id}"' in lesson.card(first, len(first.steps), second)
    assert "Next:" not in lesson.card(first, len(first.steps))
