"""The lessons in real Chromium."""

import re
from pathlib import Path

from playwright.sync_api import expect

from forkpoint_ui.lessons.files import bundled
from lesson_files import OWN


def test_one_key_drives_every_lesson(open_page):
    screen = open_page()
    screen.click("Lessons")
    screen.click(re.compile("^Memory and threads"))
    for lesson in bundled().values():
        screen.shows(lesson.title, screen.lesson.locator("b").first)
        for done in range(len(lesson.steps)):
            screen.shows(f"{done} of {len(lesson.steps)} done", screen.lesson)
            screen.press("d")
        screen.shows("Lesson complete", screen.lesson)
        screen.press("d")
    screen.click("Lessons")
    expect(screen.form.locator(".badge.done")).to_have_count(len(bundled()))


def test_a_lesson_by_hand_where_a_wrong_action_ticks_nothing(open_page):
    screen = open_page(query="?lesson=asking")
    screen.start("I need an expert.")
    screen.shows("1 of 4 done", screen.lesson)
    screen.click("Continue")
    screen.shows("Nobody has answered")
    screen.shows("1 of 4 done", screen.lesson)
    screen.click("Show me where")
    screen.click("Resume as node")
    screen.choose("Node", "human")
    screen.fill('Result of request_help(request: "I need an expert.")', "Test with replays.")
    screen.choose("ask_human", "false")
    screen.click("Save and run")
    screen.shows("3 of 4 done", screen.lesson)
    screen.select("request_help")
    screen.click("Replay")
    screen.shows("Lesson complete", screen.lesson)
    screen.click("Reset")
    screen.shows("0 of 4 done", screen.lesson)


def test_a_teachers_own_lesson_opens_from_the_command_line(open_page):
    Path("mine.toml").write_text(OWN.replace('graph = "counter"', ""))
    screen = open_page("forkpoint.demos.counter:graph", "--lesson", "mine.toml")
    screen.click("Do it for me")
    screen.shows("Lesson complete", screen.lesson)


def test_the_first_lesson_can_be_followed_to_the_letter(open_page):
    screen = open_page(query="?lesson=memory")
    screen.start("Hello, my name is Sam.")
    screen.shows("Two rows", screen.lesson)
    expect(screen.rows).to_have_count(2)
    screen.send("What is my name?")
    screen.shows("Click + New thread", screen.lesson)
    screen.start("What is my name?")
    screen.shows("Lesson complete", screen.lesson)


def test_the_branch_that_a_lesson_names_is_labelled(open_page):
    screen = open_page(query="?lesson=reducers")
    for done in (1, 2):
        screen.press("d")
        screen.shows(f"{done} of 6 done", screen.lesson)
    screen.shows("At the end of branch 1", screen.lesson)
    expect(screen.rows.filter(has_text="branch 1")).not_to_have_count(0)


def test_the_lesson_on_a_wrong_refund_can_be_followed_to_the_letter(open_page):
    screen = open_page(query="?lesson=why")
    screen.start("My blender from order 2041 broke. I want my money back.")
    screen.shows("1 of 7 done", screen.lesson)
    screen.menu(re.compile("^Bisect"))
    screen.fill("Bad outcome", "refunded > 0")
    screen.click("Bisect", screen.form)
    screen.shows("2 of 7 done", screen.lesson)
    screen.click("Open its prompt")
    screen.shows("3 of 7 done", screen.lesson)
    screen.click("Playground")
    screen.click("Sample")
    screen.shows("4 of 7 done", screen.lesson)
    screen.fill("System prompt", "Be quick. Read the policy of the order's category.")
    screen.click("Sample")
    screen.shows("5 of 7 done", screen.lesson)
    screen.click("Continue from this reply")
    screen.shows("6 of 7 done", screen.lesson)
    screen.click("Continue")
    screen.shows("Lesson complete", screen.lesson)
