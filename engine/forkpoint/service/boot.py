"""The script that the agent's interpreter runs. It borrows the engine from Forkpoint's environment.

Its argument is JSON: under `ours`, the folder of the `forkpoint` package; under `lent`, that of each package
which the engine needs; under `path`, entries for `sys.path`. Nothing else of that environment can be seen.
"""

import json
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder


class Lender:
    def __init__(self, folders: dict[str, str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self._folders[name]]) if name in self._folders else None


if __name__ == "__main__":
    loan = json.loads(sys.argv.pop())
    sys.path += [entry for entry in loan["path"] if entry not in sys.path]
    # The engine must be the front's own version. For all else, what the agent has comes first.
    sys.meta_path[:] = [Lender({"forkpoint": loan["ours"]}), *sys.meta_path, Lender(loan["lent"])]

    from forkpoint.service.process import main

    main()
