"""Lesson files and their checks. test_page_lessons.py does the lessons in the browser."""

import re
from contextlib import closing
from pathlib import Path

import pytest

from forkpoint import Debugger, ForkpointError
from forkpoint.service.records import Place
from forkpoint.service.requests.lessons import (
    DoLessonStep,
    LessonPlace,
    LessonsTicked,
    ResetLesson,
    TickLesson,
)
from forkpoint.service.requests.runs import Follow, RunState
from forkpoint.service.service import LocalEngine
from forkpoint_ui.lessons.files import bundled
from forkpoint_ui.project import Project
from lesson_files import OWN
from servers import wait_until


@pytest.fixture
def project():
    project = Project.of(None, None, "workspace", is_local=True)
    yield project
    project.close()


def ask(project, request, name, *arguments):
    lesson = project.lessons[name]
    return project.engine(project.graph_of(lesson)).ask(request(lesson, *arguments))


def do_step(project, name):
    number = ask(project, TickLesson, name)
    made = ask(project, DoLessonStep, name, number, True)
    if project.lessons[name].steps[number].do.kind == "bisect":
        wait_until(lambda: ask(project, TickLesson, name) > number)
    if isinstance(made, RunState):
        project.engine(project.graph_of(project.lessons[name])).ask(Follow(made.handle, 60))
    return ask(project, TickLesson, name)


def test_only_the_right_action_at_the_right_place_ticks_a_step():
    with Debugger("forkpoint.demos.counter:graph") as debugger:
        engine, tick = LocalEngine(debugger), TickLesson(bundled()["reducers"])
        assert engine.ask(tick) == 0
        debugger.start({"count": 0, "scratch": "other"})
        assert engine.ask(tick) == 0
        end = debugger.start({"count": 0, "scratch": "hi"})
        assert engine.ask(tick) == 1
        steps = end.thread.timeline()
        assert engine.ask(LessonPlace(tick.lesson)) == Place(end.thread.id, steps[2].id)
        end.thread.snapshot(steps[3].id).run()
        assert engine.ask(tick) == 1
        end.thread.snapshot(steps[2].id).run()
        end.edit({"count": 1, "scratch": "hello"})
        assert engine.ask(tick) == 2
        end.act_as("Node2", {"count": -3, "scratch": "hello"})
        assert engine.ask(tick) == 3


def test_the_lesson_on_a_wrong_refund_is_ticked_only_by_the_work_that_it_asks_for():
    with Debugger("forkpoint.demos.refunds:graph") as debugger:
        engine, lesson = LocalEngine(debugger), bundled()["why"]

        def ticked(prompt_shown=""):
            return engine.ask(TickLesson(lesson, prompt_shown))

        assert ticked() == 0
        end = debugger.start("Order 2041 broke.")
        assert end.bisect("len(messages) > 0").verdict == "always bad"
        assert ticked() == 1
        step = end.bisect("refunded > 0", allow="*").step
        assert [ticked(), ticked(end.id), ticked(step.id)] == [2, 2, 3]
        [request] = step.requests()
        replies = request.sample(10)
        assert ticked() == 4
        request.sample(10, system="Be quick.")
        next(reply for reply in replies if "standard" in str(reply.message.tool_calls)).use()
        assert ticked() == 4
        replies = request.sample(10, system="Mind that clearance goods have a policy of their own.")
        assert ticked() == 5
        made = replies[0].use()
        assert ticked() == 6
        made.run()
        assert ticked() == 7


@pytest.mark.parametrize("name", bundled())
def test_each_step_of_a_bundled_lesson_can_be_done_for_the_learner(project, name):
    for number in range(len(project.lessons[name].steps)):
        assert do_step(project, name) == number + 1
        assert ask(project, DoLessonStep, name, number, True) is None


def test_progress_is_kept_is_seen_from_other_graphs_and_can_be_reset(project):
    assert do_step(project, "memory") == 1
    with closing(Project.of(None, None, "workspace", is_local=True)) as again:
        listing = LessonsTicked((again.lessons["memory"], again.lessons["reducers"]))
        assert again.engine("counter").ask(listing) == again.engine("memory").ask(listing) == [1, 0]
        ask(again, ResetLesson, "memory")
        assert ask(again, TickLesson, "memory") == 0


def test_a_lesson_saved_by_a_windows_editor_works(project):
    Path("mine.toml").write_text(OWN.replace("say", "Say"), encoding="utf-8-sig", newline="\r\n")
    project.add_lesson(Path("mine.toml"))
    assert do_step(project, "mine") == 1


def test_the_manuals_lesson_works(project):
    manual = (Path(__file__).parents[2] / "docs" / "lessons.md").read_text(encoding="utf-8")
    Path("mine.toml").write_text(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    project.add_lesson(Path("mine.toml"))
    assert [do_step(project, "mine"), do_step(project, "mine")] == [1, 2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('say = "Start."', "say = Start", r"line 6, column 7"),
        ('why = "To begin."', "", r"step 1: `why` is missing"),
        ('"To begin."', '" "', r"step 1: `why` is missing"),
        ('"To begin."', "3", r"step 1: `why` must be text"),
        ('title = "Mine"', "", r": `title` is missing"),
        ("next = []", "next = [1]", r"step 1, `check`: item 1 of `next` must be text"),
        ("next = []", 'made_by = "hand"', r"step 1, `check`: `made_by` must be one of step, edit, act_as or"),
        ("{ start = { count = 0 } }", '"start"', r"step 1: `do` must be a table"),
        ("{ start =", "{ run = true, start =", r"step 1, `do`: it needs exactly one of start, run"),
        ("say =", 'from = "end"\nsay =', r"step 1: `from` names `end`, and no earlier step"),
        ("check =", "# check =", r"step 1: `check` is missing"),
        ("start = { count = 0 }", "sample = 3", r"step 1: the `check` of `sample` takes only `when`"),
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
