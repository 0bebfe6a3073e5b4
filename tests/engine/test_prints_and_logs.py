"""What nodes print or log is kept with their step."""

import logging
import sys
import threading
from typing import TypedDict

from langgraph.graph import START, StateGraph

from forkpoint.history.printed import Printed, printed_at
from forkpoint.running.print_log import MOST_CHARACTERS


class State(TypedDict):
    n: int


def chain(*nodes):
    return StateGraph(State).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile()


def before(snapshot):
    return snapshot.thread.snapshot(snapshot.parent_id)


def printed(snapshot):
    return printed_at(snapshot._point)


def test_each_step_has_its_own_output_and_the_terminal_has_all(debug, capsys):
    def first(state):
        print("one", 1)
        print("\x1b[31mred\x1b[0m", file=sys.stderr)

    async def second(state):
        print("no line end", end="")

    streams = sys.stdout, sys.stderr
    last = debug(chain(first, second)).start({"n": 0})
    assert printed(before(last)) == [
        Printed("first", "stdout", "one 1\n"),
        Printed("first", "stderr", "red\n"),
    ]
    assert printed(last) == [Printed("second", "stdout", "no line end")]
    assert tuple(capsys.readouterr()) == ("one 1\nno line end", "\x1b[31mred\x1b[0m\n")
    assert (sys.stdout, sys.stderr) == streams


def test_a_log_record_is_kept_once_though_a_handler_prints_it(debug, capsys):
    log = logging.Logger("shop", logging.INFO)

    def work(state):
        log.addHandler(logging.StreamHandler())
        log.debug("below the level")
        log.info("order %s", 77)

    assert printed(debug(chain(work)).start({"n": 0})) == [Printed("work", "log", "INFO shop: order 77\n")]
    assert capsys.readouterr().err == "order 77\n"


def test_a_failed_step_keeps_the_output_of_its_subgraph_and_threads_but_not_of_strangers(debug):
    asked, answered = threading.Event(), threading.Event()

    def stranger():
        asked.wait(30)
        print("not the node's")
        answered.set()

    def inner(state):
        asked.set()
        answered.wait(30)
        own = threading.Thread(target=print, args=("the node's",))
        own.start()
        own.join()
        raise ValueError("no")

    def outer(state):
        return chain(inner).invoke(state)

    threading.Thread(target=stranger).start()
    failed = debug(chain(outer)).start({"n": 0})
    assert failed.error
    assert printed(failed) == [Printed("outer:inner", "stdout", "the node's\n")]


def test_a_replay_does_not_show_the_first_runs_output(debug):
    words = ["second", "first"]

    def work(state):
        print(words.pop())

    first = debug(chain(work)).start({"n": 0})
    second = before(first).run()
    assert [printed(each)[0].text for each in (first, second)] == ["first\n", "second\n"]


def test_a_secret_is_masked_even_if_printed_in_parts(debug, tmp_path):
    secret = "correct-horse-battery"

    def work(state):
        for letter in f"using {secret} é\n":
            sys.stdout.write(letter)

    last = debug(chain(work), configurable={"api_key": secret}).start({"n": 0})
    assert printed(last)[0].text == "using •••••• é\n"
    files = [file for file in (tmp_path / "workspace").iterdir() if file.is_file()]
    assert not any(secret.encode() in file.read_bytes() for file in files)


def test_a_flood_is_cut_and_says_so(debug, capsys):
    def lines(state):
        for n in range(5000):
            print(n)

    def one_line(state):
        print("word " * 1_000_000)

    last = debug(chain(lines, one_line)).start({"n": 0})
    for (kept,) in (printed(last), printed(before(last))):
        assert len(kept.text) < MOST_CHARACTERS + 100
        assert kept.text.endswith("is not kept.\n")
    assert "4999\n" in capsys.readouterr().out
