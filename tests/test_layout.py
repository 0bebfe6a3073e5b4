"""Lines in the source that ruff cannot hold."""

import ast
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
ENGINE = ROOT / "engine" / "forkpoint"
RAW_KEY = re.compile(
    r"""['"{](channel_values|channel_versions|versions_seen|updated_channels|pending_sends)\b"""
)


def lines_of(path):
    """Without the code that is copied out for users, which runs where Forkpoint is not installed."""
    text = path.read_text(encoding="utf-8")
    if path.parent.name == "codegen":
        text = "" if path.name == "harness.py" else re.sub(r"(?ms)^def put_child\(.*?^\S", "", text)
    return text.splitlines()


def test_only_pregel_knows_the_keys_of_a_checkpoint():
    paths = [*ENGINE.rglob("*.py"), *(ROOT / "ui").rglob("*.py")]
    found = [
        f"{path.relative_to(ROOT)}: {line.strip()}"
        for path in paths
        if path.parent.name != "pregel"
        for line in lines_of(path)
        if RAW_KEY.search(line)
    ]
    assert found == [], "Use forkpoint.pregel.checkpoints."


def test_no_test_module_imports_another():
    found = [
        path.name
        for path in (ROOT / "tests").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
        and re.search(r"(^(from|import) |\.)test_", ast.unparse(node))
    ]
    assert found == [], "Move what they share to tests/support."


def test_the_engine_works_without_compiled_packages_that_langgraph_does_not_bring():
    code = """
import importlib, pkgutil, sys
sys.modules.update(dict.fromkeys(["pandas", "numpy", "jsonschema", "referencing", "psutil", "streamlit"]))
import forkpoint
for module in pkgutil.walk_packages(forkpoint.__path__, "forkpoint."):
    if not any(word in module.name for word in ("demos", "postgres", "__main__")):
        importlib.import_module(module.name)
with forkpoint.Debugger("forkpoint.demos.counter:graph", workspace="workspace") as debugger:
    print(debugger.start({"count": 0}).edit({"count": 7}).run().values["count"])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == ("7", "")
