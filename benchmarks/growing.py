"""What much work on a long chat costs in disk and memory, and what deleting it gives back."""

import contextlib
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from forkpoint import Debugger
from shapes import SHAPES
from timing import peak_megabytes, seconds


class Side:
    """Its methods go in the order in which they are written."""

    def __init__(self, name, address, edits, repeats):
        self.shape, self.address, self.edits, self.repeats = SHAPES[name], address, edits, repeats
        self.resources = contextlib.ExitStack()
        self.folder = self.resources.enter_context(tempfile.TemporaryDirectory())
        self.debugger = self._opened()

    def _opened(self):
        return self.resources.enter_context(Debugger(self.shape.compiled, self.address, self.folder))

    def _megabytes(self):
        return sum(file.stat().st_size for file in Path(self.folder).rglob("*") if file.is_file()) / 2**20

    def _work(self):
        thread = self.debugger.thread("long")
        steps = [step for step in thread.timeline() if step.kind == "loop"]
        for step in steps[-self.edits :]:
            snapshot = thread.snapshot(step.id)
            snapshot.edit(self.shape.change(snapshot.values))
        turn = next(step for step in reversed(steps) if step.nodes == ("__start__",))
        assert [*thread.snapshot(turn.id).repeat(self.repeats)["_status"]] == ["done"] * self.repeats

    def working(self):
        return seconds(self._work)

    def memory(self):
        return peak_megabytes()

    def while_open(self):
        return self._megabytes()

    def once_closed(self):
        self.debugger.close()
        return self._megabytes()

    def while_deleting(self):
        """The largest size seen."""
        thread, sizes = self._opened().thread("long"), [self._megabytes()]
        with ThreadPoolExecutor(1) as pool:
            deleting = pool.submit(thread.delete)
            while wait([deleting], timeout=0.002).not_done:
                with contextlib.suppress(FileNotFoundError):
                    sizes.append(self._megabytes())
        deleting.result()
        return max(*sizes, self._megabytes())

    def after_deleting(self):
        return self._megabytes()
