"""The page's process needs neither LangGraph nor the user's code."""

import subprocess
import sys

BARRED = "import sys; sys.modules.update(langgraph=None, langchain_core=None)"
EVERY_MODULE = """
import importlib, pkgutil, forkpoint_ui
for module in pkgutil.walk_packages(forkpoint_ui.__path__, "forkpoint_ui."):
    if not module.name.endswith(("__main__", "in_process")):
        importlib.import_module(module.name)
        print(module.name)
"""


def test_every_module_of_the_front_imports_without_langgraph():
    done = subprocess.run([sys.executable, "-c", BARRED + EVERY_MODULE], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "forkpoint_ui.page.panes.inspector" in done.stdout.split()


def test_a_lesson_runs_in_a_page_that_cannot_import_langgraph(open_page):
    program = f"{BARRED}; from forkpoint_ui.cli import main; main()"
    command = [sys.executable, "-c", program, "--no-browser", "--port", "0"]
    screen = open_page(command=command, query="?lesson=reducers")
    for done in range(6):
        screen.shows(f"{done} of 6 done", screen.lesson)
        screen.press("d")
    screen.shows("Lesson complete", screen.lesson)
