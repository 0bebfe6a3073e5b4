"""Imports the user's modules, notices when their files change, and imports them afresh."""

import importlib
import importlib.util
import linecache
import os
import sys
import zlib
from collections.abc import Mapping
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

import dotenv

from forkpoint.errors import ForkpointError
from forkpoint.graphs.code import is_installed
from forkpoint.project import Target

ALIAS = "_graph_"
_OURS = ("forkpoint", "forkpoint_ui", "__main__")
_set_by_us: dict[str, str] = {}
_imported: dict[str, tuple[Path, object]] = {}
"""The user's modules that a load brought in, each with its file and that file's stamp at the time."""


def stamp(file: Path) -> object:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def read_env(env: Path | Mapping[str, str]) -> None:
    """Set a project's variables. Those that the shell had set win."""
    try:
        values = dotenv.dotenv_values(env, encoding="utf-8-sig") if isinstance(env, Path) else env
    except (OSError, UnicodeError) as error:
        raise ForkpointError(f"{env} cannot be read: {error}. Save it as UTF-8.") from error
    for name, value in values.items():
        if "\0" in f"{name}{value}":
            raise ForkpointError(f"{env} is not UTF-8 text. Save it as UTF-8.")
        if value is not None and os.environ.get(name) in (None, _set_by_us.get(name)):
            os.environ[name] = _set_by_us[name] = value


def _forget(names: list[str]) -> None:
    for name in names:
        file, _ = _imported.pop(name)
        sys.modules.pop(name, None)
        # Cached bytecode is matched by whole seconds and size, which a quick small fix can keep.
        Path(importlib.util.cache_from_source(str(file))).unlink(missing_ok=True)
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
    if any(stamp(file) != then or _is_shadowed(known, file) for known, (file, then) in _imported.items()):
        _forget([*_imported])
    importlib.invalidate_caches()
    before = {*sys.modules}
    try:
        return (
            _import_file(module, str(name)) if isinstance(module, Path) else importlib.import_module(module)
        )
    finally:
        for new in sys.modules.keys() - before:
            file = str(getattr(sys.modules.get(new), "__dict__", {}).get("__file__"))
            if file.endswith(".py") and not is_installed(file) and new.partition(".")[0] not in _OURS:
                _imported[new] = Path(file), stamp(Path(file))
        watched.update(_imported.values())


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
        sys.modules[alias] = importlib.util.module_from_spec(own)
        try:
            own.loader.exec_module(sys.modules[alias])
        except BaseException:
            del sys.modules[alias]
            raise
    return sys.modules[alias]
