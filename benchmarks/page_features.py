"""A visit to the long chat that uses each feature of the page once, and times it."""

import re
import subprocess
import sys
import tempfile

import data
from failures import attempt
from in_page import FORM, INSPECTED, PREVIEWED, SELECTED, changed, shows, timed, totals, until
from shapes import ASKING, REPEATS, THREAD


class Visit:
    """Its methods go in the order of `figures`. It writes to the source, so give it a copy."""

    def __init__(self, screen, file, shape, address):
        self.screen, self.page, self.file, self.address = screen, screen.page, file, address
        self.shape, self.found = shape, {}
        screen.press("End")
        self.tip = self.page.evaluate(SELECTED)

    def figures(self):
        for part in (self.find, self.run, self.change, self.share, self.follow):
            attempt(part)
            attempt(self.screen.press, "Escape", "Escape", "1")
        return self.found

    def _time(self, name, act, condition):
        (self.found[name],) = timed(self.page, act, condition)
        self.screen.settle()

    def _key(self, name, key, condition):
        self._time(name, lambda: self.page.keyboard.press(key), condition)

    def _click(self, name, button, condition, within=None):
        found = (within or self.page).get_by_role(
            "button", name=button, exact=isinstance(button, str) or None
        )
        self._time(name, found.first.click, condition)

    def _menu(self, name, button, condition, menu="More"):
        self.page.locator("summary", has_text=menu).click()
        self._click(name, button, condition)

    def _moved(self, status=""):
        """That the page shows another snapshot, with this status."""
        badge = f" && document.querySelector('.bar .badge.{status}')" * bool(status)
        return changed(self.page)[1] + badge

    def _to_last_turn(self):
        """Where the source's last message has just arrived, with three steps to go."""
        self._to_tip()
        self.screen.press("ArrowLeft", "ArrowLeft", "ArrowLeft")

    def _to_tip(self):
        """The source's newest snapshot. A branch that goes on from it takes over the last rows."""
        self.screen.press("End")
        while (selected := self.page.evaluate(SELECTED)) != self.tip:
            self.screen.press("ArrowLeft")
            assert self.page.evaluate(SELECTED) != selected, "the source's tip is not on this branch"

    def find(self):
        screen, questions = self.screen, self.shape.questions
        box = self.page.get_by_label("Search this thread")
        screen.press("End")
        for name, text, heading in (
            ("search", questions.text, " it in"),
            ("find", questions.condition, "where it holds"),
        ):
            box.fill(text)
            self._time(name, lambda: box.press("Enter"), shows(heading))
        box.blur()
        self._click("watch", "Pin", "document.querySelector('.chart')")
        self._click("became_true", "Jump to where it became true", self._moved())
        screen.click("×", self.page.locator(".chart"))
        screen.press("Escape", "End", "2")
        self._click("blame", "blame", shows("The steps that wrote"), screen.inspector)
        screen.press("Escape", "1")
        self.found["totals"] = totals(screen)
        screen.press("Escape")

    def run(self):
        screen = self.screen
        self._to_last_turn()
        self._key("replay", "c", self._moved("done"))
        screen.press("b")
        self._click("compare", re.compile("^branch 1"), shows("From the left end"))
        screen.press("Escape", "1")
        self._to_last_turn()
        self._key("single_step", "s", self._moved("paused"))
        self._key("recorded", "c", self._moved("done"))
        screen.search("messages[-1].type == 'tool'")
        screen.click("Pause runs on it")
        screen.press("Escape")
        self._to_last_turn()
        self._key("pause_when", "c", self._moved("paused"))
        screen.click(re.compile("^when "))
        screen.press("End")
        box = self.page.locator(".st-key-chat textarea")
        box.fill(ASKING["messages"][0]["content"])
        box.press("Enter")
        screen.settle()
        box.blur()
        self._allow_the_tool()
        screen.press("c")
        screen.fill("Answer", "Yes")
        self._click("answer", "Answer and run", self._moved("done"))
        self._to_last_turn()
        screen.menu("Repeat many times")
        screen.fill("Runs", str(REPEATS))
        self._click("repeat", "Run", shows(f"{REPEATS} of {REPEATS} runs finished", FORM), screen.form)
        screen.press("Escape")

    def _allow_the_tool(self):
        """After the answer comes a new call, before which the run would pause."""
        graph = f"{self.file}:{self.shape.graph}"
        program = f"import forkpoint; forkpoint.Debugger({graph!r}, {self.address!r}).allow_tools('look')"
        subprocess.run([sys.executable, "-c", program], cwd=self.file.parent, check=True)

    def change(self):
        screen = self.screen
        self._to_last_turn()
        screen.press("g")
        self._click("goto", "Save", self._moved())
        screen.menu("Delete this branch")
        self._click("delete", "Delete the branch", self._moved())
        self._to_last_turn()
        screen.press("r")
        screen.fill("Text of the message", "Given")
        self._wait(shows("Given", ".preview"))
        self._click("act_as", "Save", self._moved())
        screen.press("m")
        screen.fill("Note on this snapshot", "Look here")
        self._click("note", "Save", shows("Look here"))
        self._to_tip()
        screen.press("e")
        self._wait(PREVIEWED)
        screen.fill("Text of the ai message", "Changed")
        self._click("save", "Save", self._moved())
        self._key("as_python", "9", shows("graph.update_state"))
        screen.press("1")
        screen.menu("Apply to source")
        screen.tick("I want to change the source")
        self._click("apply", "Apply to source", shows("Applied to"), screen.form)

    def _wait(self, condition):
        self.page.wait_for_function(condition)

    def share(self):
        screen, page = self.screen, self.page
        screen.press("ArrowLeft")
        self._key("as_test", "t", shows("def test_", FORM))
        screen.press("Escape")
        self._menu("export", "Export this thread", shows("Download (", FORM), "Thread")
        with page.expect_download() as download:
            screen.click(re.compile(r"^Download \("))
        screen.menu("Import a thread", "Thread")
        with tempfile.TemporaryDirectory() as folder:
            download.value.save_as(f"{folder}/long.forkpoint")
            screen.form.locator("input[type=file]").set_input_files(f"{folder}/long.forkpoint")
            self.found["import_"] = until(
                page, f"{shows('long-1', '.st-key-head')} && {INSPECTED} == {SELECTED}"
            )
        screen.threads.locator("[data-arg=long]").click()
        screen.settle()

    def follow(self):
        """From the end of a write by the app until the page shows it."""
        page, delays = self.page, []
        height = "document.querySelector('.timeline .space').offsetHeight"
        with data.saver_at(self.address) as saver:
            graph = self.shape.compiled.copy({"checkpointer": saver})
            for number in range(5):
                # Writes fall at different moments between two polls.
                page.wait_for_timeout(500 + 100 * number)
                before = page.evaluate(height)
                graph.update_state(THREAD, {"messages": [("ai", "Later")]}, "agent")
                delays.append(until(page, f"{height} > {before}"))
        self.found["live"] = max(delays)
