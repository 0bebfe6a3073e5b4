"""Imports the user's modules, notices when their files change, and imports them afresh."""

import importlib
import importlib.util
import linecache
import os
import sys
import zlib
from collections.abc import Iterable, Mapping
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

import dotenv

from forkpoint.errors import ForkpointError
from forkpoint.graphs import import_log
from forkpoint.graphs.import_log import stamp as stamp
from forkpoint.project import Target

ALIAS = "_graph_"
_set_by_us: dict[str, str] = {}
"""The variables that projects have set, as opposed to the shell."""


def read_env(env: Path | Mapping[str, str]) -> set[str]:
    """Set a project's variables, and give their names. Those that the shell had set win."""
    variables = _variables(env)
    for name, value in variables.items():
        if os.environ.get(name) in (None, _set_by_us.get(name)):
            os.environ[name] = _set_by_us[name] = value
    return {*variables}


def unset(names: Iterable[str]) -> None:
    """Take back what `read_env` set."""
    for name in names:
        if name in _set_by_us and os.environ.get(name) == _set_by_us.pop(name):
            del os.environ[name]


def _variables(env: Path | Mapping[str, str]) -> dict[str, str]:
    try:
        values = dotenv.dotenv_values(env, encoding="utf-8-sig") if isinstance(env, Path) else env
    except (OSError, UnicodeError) as error:
        raise ForkpointError(f"{env} cannot be read: {error}. Save it as UTF-8.") from error
    if any("\0" in f"{name}{value}" for name, value in values.items()):
        raise ForkpointError(f"{env} is not UTF-8 text. Save it as UTF-8.")
    return {name: value for name, value in values.items() if value is not None}


def _forget_all() -> None:
    for name in [*import_log.imported]:
        sys.modules.pop(name, None)
    import_log.imported.clear()
    import_log.missing.clear()
    linecache.checkcache()


def _is_shadowed(name: str, file: Path) -> bool:
    """Whether another project's file of the same name now comes first."""
    spec = PathFinder.find_spec(name) if "." not in name else None
    return bool(spec and spec.origin and Path(spec.origin) != file)


def _name_of(file: Path, target: Target) -> tuple[Path, str]:
    """The folder to import from, and the dotted name that keeps relative imports working."""
    root = file.parent
    while (root / "__init__.py").is_file():
        root = root.parent
    if root == file.parent and b"from ." in file.read_bytes():
        root = next((f for f in reversed(target.folders) if f in root.parents), root.parent)
    parts = file.relative_to(root).with_suffix("").parts
    return root, ".".join(parts[:-1] if parts[-1] == "__init__" else parts)


def load(module: Path | str, target: Target, watched: dict[Path, object]) -> ModuleType:
    """Import a module of the target. `watched` gains the user's files, even if the import fails."""
    folders = [*target.folders]
    name = module
    if isinstance(module, Path):
        watched[module] = stamp(module)
        root, name = _name_of(module, target)
        folders = [root, *folders, module.parent]
    places = [str(folder) for folder in dict.fromkeys(folders) if folder.is_dir()]
    sys.path[:] = [*places, *(entry for entry in sys.path if entry not in places)]
    importlib.invalidate_caches()
    known = import_log.imported
    if import_log.has_changed() or any(_is_shadowed(each, file) for each, (file, _) in known.copy().items()):
        _forget_all()
    before = {*sys.modules}
    try:
        with import_log.loading():
            if isinstance(module, Path):
                return _import_file(module, str(name))
            return importlib.import_module(module)
    finally:
        # Those that were loaded by their file, past all finders.
        for new in sys.modules.keys() - before - known.keys():
            import_log.note(new, str(getattr(sys.modules.get(new), "__dict__", {}).get("__file__")))
        watched.update(known.copy().values())


def _import_file(file: Path, name: str) -> ModuleType:
    top = name.partition(".")[0]
    spec = (
        getattr(sys.modules[top], "__spec__", None) if top in sys.modules else importlib.util.find_spec(top)
    )
    places = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
    if any(file.is_relative_to(Path(place).resolve()) for place in places if place):
        return importlib.import_module(name)
    # The name is taken, as with a file called `types.py`, or is no identifier.
    alias = f"{ALIAS}{zlib.crc32(bytes(file)):x}"
    if alias not in sys.modules:
        own = importlib.util.spec_from_file_location(alias, file)
        if own is None or own.loader is None:
            raise ForkpointError(f"{file} is not a Python file.")
        import_log.note(alias, str(file))
        sys.modules[alias] = importlib.util.module_from_spec(own)
        try:
            own.loader.exec_module(sys.modules[alias])
        except BaseException:
            del sys.modules[alias]
            raise
    return sys.modules[alias]
