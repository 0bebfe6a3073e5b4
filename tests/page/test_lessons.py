"""Lesson files and their checks. test_page_lessons.py does the lessons in the browser."""

from pathlib import Path

import pytest

from forkpoint import ForkpointError
from forkpoint_ui.lessons.progress import Course
from forkpoint_ui.project import Project
from lesson_files import OWN


@pytest.fixture
def project():
    project = Project.of(None, None, "workspace")
    yield project
    project.close()


def course(project, name):
    lesson = project.lessons[name]
    found = Course(project.debugger(project.graph_of(lesson)), lesson, True)
    found.catch_up()
    return found


def test_only_the_right_action_at_the_right_place_ticks_a_step(project):
    debugger = project.debugger("counter")
    assert course(project, "reducers").done == 0
    debugger.start({"count": 0, "scratch": "other"})
    assert course(project, "reducers").done == 0
    end = debugger.start({"count": 0, "scratch": "hi"})
    assert course(project, "reducers").done == 1
    steps = end.thread.timeline()
    end.thread.snapshot(steps[3].id).run()
    assert course(project, "reducers").done == 1
    end.thread.snapshot(steps[2].id).run()
    end.edit({"count": 1, "scratch": "hello"})
    assert course(project, "reducers").done == 2
    end.act_as("Node2", {"count": -3, "scratch": "hello"})
    assert course(project, "reducers").done == 3


def test_progress_is_kept_and_can_be_reset(project):
    course(project, "memory").perform().wait()
    assert course(project, "memory").done == 1
    again = Project.of(None, None, "workspace")
    assert course(again, "memory").done == 1
    course(again, "memory").reset()
    assert course(again, "memory").done == 0
    again.close()


def test_a_lesson_saved_by_a_windows_editor_works(project):
    Path("mine.toml").write_text(OWN, encoding="utf-8-sig", newline="\r\n")
    project.add_lesson(Path("mine.toml"))
    course(project, "mine").perform().wait()
    assert course(project, "mine").is_complete


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('say = "Start."', "say = Start", r"line 6, column 7"),
        ('why = "To begin."', "", r"step 1: `why` is missing"),
        ("when =", "wen =", r"step 1, `check`: `wen` is not known"),
        ("count == 4", "count ==", r"step 1: The expression `count ==`"),
        ("next = []", 'next = ["Node3"]', r"step 1: the graph has no node `Node3`"),
        ("start = { count = 0 }", "run = true", r"step 1: the first step must `start`"),
        ('"counter"', '"planted.py:graph"', r"`graph`: There is no graph `planted.py:graph`"),
    ],
)
def test_a_mistake_is_reported_with_its_place(project, old, new, message):
    Path("planted.py").write_text("open('ran', 'w')")
    Path("mine.toml").write_text(OWN.replace(old, new))
    with pytest.raises(ForkpointError, match=rf"mine\.toml.*{message}"):
        project.add_lesson(Path("mine.toml"))
    assert not Path("ran").exists()
