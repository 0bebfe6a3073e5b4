"""A node's traceback can be written on each Python."""

import traceback

from forkpoint.graphs import tracebacks


def test_a_stack_takes_the_keyword_that_python_3_13_gives_it():
    stack = tracebacks._Stack(traceback.extract_stack(limit=1))
    assert "stack = tracebacks._Stack(" in "".join(stack.format(colorize=False))
