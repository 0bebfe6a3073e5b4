"""The terminal commands. Each is one module, which is imported only when it is named.

A module has `declare(parser)`, which adds its own arguments, and `run(call: Invocation) -> Output`.
"""

from typing import NamedTuple


class Command(NamedTuple):
    module: str
    summary: str


COMMANDS = {
    "threads": Command("threads", "list the threads, newest first"),
    "overview": Command("overview", "sum up the threads: statuses, errors, waits, loops, tools and cost"),
    "log": Command("log", "show a thread's steps as a branch tree, with its subagents"),
    "show": Command("show", "show a snapshot; by default the newest"),
    "diff": Command("diff", "show the changes from its parent, or from another snapshot"),
    "search": Command("search", "find a thread's steps by a text or a condition"),
    "blame": Command("blame", "show the steps that changed a value, newest first"),
    "prompt": Command("prompt", "show what a step asked its model"),
    "edit": Command("edit", "change a snapshot's values or its next node, on a new branch"),
    "run": Command("run", "run from a snapshot; only recorded and allowed tools answer"),
    "answer": Command("answer", "answer a question that a node asked, and run on"),
    "debug": Command("debug", "open pdb in the node that runs next, with a snapshot's input"),
    "check": Command("check", "run recorded steps again with today's code; exit 1 if any differs"),
    "export": Command("export", "write a thread, with branches and notes, as one file"),
    "import": Command("importing", "add an exported thread to the workspace"),
    "mcp": Command("serving_mcp", "serve these verbs to a coding agent, as an MCP server on stdio"),
}
