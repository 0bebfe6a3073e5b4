"""The threads that each demo starts out with."""

from collections.abc import Callable

from forkpoint.api.debugger import Debugger


def _approval(debugger: Debugger) -> None:
    debugger.start("What is the weather in SF?")
    paused = debugger.start("What is the weather in LA?")
    paused.run().name_branch("as asked")
    question, call = paused.values["messages"]
    call.tool_calls[0]["args"]["query"] = "weather in Louisiana"
    paused.edit({"messages": [question, call]}).run().name_branch("query changed")
    made_up = paused.act_as("action", {"messages": [{"role": "tool", "content": "It is 54 degrees."}]})
    made_up.run().name_branch("result supplied")


def _counter(debugger: Debugger) -> None:
    thread = debugger.start({"count": 0, "scratch": "hi"}).thread
    thread.snapshot(thread.timeline()[2].id).edit({"count": -1}).run()


def _report(debugger: Debugger) -> None:
    debugger.start("Which is cheaper to host our site on, Alder or Dogwood?")
    debugger.start("Compare hosting at Alder, Birch and Cedar, and mail the team a report.")


_SEEDS: dict[str, Callable[[Debugger], object]] = {
    "approval": _approval,
    "report": _report,
    "counter": _counter,
    "research": lambda debugger: debugger.start("Tell me about LangGraph.", pause_before=["tools"]),
    "ask_human": lambda debugger: debugger.start("I need an expert's advice on testing agents."),
    "memory": lambda debugger: debugger.start("Hello, my name is Sam.").run("What is my name?"),
    "support": lambda debugger: [debugger.start(f"Please refund order {number}.") for number in (1001, 1002)],
    "refunds": lambda debugger: debugger.start("My blender from order 2041 broke. I want my money back."),
    "booking": lambda debugger: debugger.start({"city": "Lisbon"}),
}


def seed_demo(debugger: Debugger) -> None:
    """Fill a demo once, by really running it. Always offline, so that a first start costs nothing."""
    opened = debugger._opened
    seeded = f"seeded of {opened.workspace.source}"
    # A demo that lacks a package says so, and is filled once that is installed.
    if not opened.database.preference(seeded) and not opened.loaded.error:
        opened.database.set_preference(seeded, True)
        debugger._configure(configurable={"offline": True})
        _SEEDS[opened.name](debugger)
    debugger._configure(configurable={"offline": False})
