"""What is made or imported only on first use behaves as if it had always been there."""

import dataclasses
import hashlib
import importlib
import pkgutil
import sys
from pathlib import Path

import pytest
from langgraph.pregel import _algo

from forkpoint import deferred
from forkpoint.pregel import task_ids
from forkpoint.service import requests
from forkpoint.service.records import KINDS


@pytest.fixture
def package(monkeypatch):
    Path("late").mkdir()
    seam = "from forkpoint.deferred import on_first_use\n__getattr__ = on_first_use(__name__)"
    Path("late/__init__.py").write_text(seam)
    Path("late/part.py").write_text("value = 1")
    monkeypatch.syspath_prepend(Path.cwd())
    yield importlib.import_module("late")
    for name in ("late", "late.part"):
        sys.modules.pop(name, None)


def test_a_module_is_imported_when_a_name_in_it_is_used(package):
    from late import part

    assert not deferred.is_loaded(part)
    assert "late.part" not in sys.modules
    assert (part.value, vars(part)["value"], deferred.is_loaded(part)) == (1, 1, True)
    part.value = 2
    assert package.part is sys.modules["late.part"]
    assert package.part.value == 2


def test_a_module_that_does_not_exist_is_refused_at_once(package):
    with pytest.raises(ImportError, match="nothing"):
        from late import nothing  # noqa: F401


def test_every_kind_of_record_becomes_a_frozen_dataclass():
    for module in pkgutil.iter_modules(requests.__path__):
        importlib.import_module(f"{requests.__name__}.{module.name}")
    assert len(KINDS) > 100
    for kind in KINDS.values():
        names = [field.name for field in dataclasses.fields(kind)]
        record = kind(**dict.fromkeys(names, ""))
        assert [*vars(record)] == names
        assert record == dataclasses.replace(record)
        with pytest.raises(dataclasses.FrozenInstanceError):
            record.other = 1


@pytest.mark.parametrize(("version", "theirs"), [(1, _algo._uuid5_str), (4, _algo._xxhash_str)])
def test_task_ids_are_langgraphs(version, theirs):
    seed, parts = hashlib.sha256(b"seed").digest()[:16], ("outer:1|nöde", "3", "nöde", "__pregel_pull")
    assert task_ids.task_id(seed.hex(), version, *parts) == theirs(seed, *parts)


@pytest.mark.parametrize("parts", [("__pregel_push", 12, False), ("__pregel_push", "~a, b", 0, True)])
def test_task_paths_are_langgraphs(parts):
    assert task_ids.task_path(*parts) == _algo.task_path_str(parts)
