"""Prints tables of figures. Every ratio compares two figures from this one run.

With no flag for a table, it prints all but that of shapes. A figure that fails reads `failed`, its error goes
to standard error, and the exit code is 1.
"""

import argparse
import compileall
import os
import sys
import time
from pathlib import Path

import bisecting
import crowds
import data
import deep_agent
import features
import many_threads
import table
import targets
from failures import FAILED, attempt
from sizes import FULL, SMALL
from stage import Stage

TABLES = {
    "targets": ("disk, memory, starting, reloading and large threads", targets.PARTS),
    "deep": ("features on a deep agent, through each interface", deep_agent.PARTS),
    "features": ("every feature on a long chat", [features.features, features.whole_runs]),
    "many": ("search, filters and check on many deep-agent threads", many_threads.PARTS),
    "lists": ("a very long list of threads", [features.thread_lists]),
    "bisect": ("how often bisect is right", [bisecting.main]),
    "shapes": ("threads of other shapes and sizes", [features.shapes]),
}


def _arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, (text, _) in TABLES.items():
        parser.add_argument(f"--{name}", dest="tables", action="append_const", const=name, help=text)
    parser.add_argument(
        "--all", action="store_true", help="PostgreSQL too, and by default the table of shapes"
    )
    parser.add_argument("--small", action="store_true", help="tiny data, only to show that every row runs")
    parser.add_argument("--threads", type=int, help=f"for --many; default: {FULL.searched_threads}")
    parser.add_argument("--prepare", action="store_true", help="only write the data files to .benchmarks/")
    return parser.parse_args()


def _prepare(sizes):
    for name in (sizes.chat, *sizes.large):
        data.thread_of(name)
    for count in (sizes.deep_threads, sizes.checked_threads, sizes.searched_threads):
        crowds.crowd_of(count)
    for count in (50, sizes.listed_threads):
        data.many_threads(count)


def _set_up_processes():
    os.environ.update(LANGSMITH_TRACING="false", DO_NOT_TRACK="1")
    # Commands and servers start in other folders, and import the tests' agents.
    paths = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    os.environ["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths))
    # As an installed copy is. Otherwise each start could compile all of its code again.
    for folder in ("engine", "ui", "benchmarks"):
        compileall.compile_dir(Path(__file__).parents[1] / folder, quiet=1)


def main():
    arguments = _arguments()
    sizes = SMALL if arguments.small else FULL
    sizes = sizes._replace(searched_threads=arguments.threads or sizes.searched_threads)
    if arguments.prepare:
        _prepare(sizes)
        return
    _set_up_processes()
    with Stage(sizes, arguments.all) as stage:
        for name in arguments.tables or [name for name in TABLES if arguments.all or name != "shapes"]:
            began = time.monotonic()
            for part in TABLES[name][1]:
                if attempt(part, stage) is FAILED:
                    table.row(f"the rest of `{part.__module__}.{part.__name__}`", table.FAILED)
            print(f"\n`--{name}` took {time.monotonic() - began:.0f} s.", flush=True)
    if table.failed_rows:
        sys.exit(f"These rows failed: {'; '.join(table.failed_rows)}")


if __name__ == "__main__":
    main()
