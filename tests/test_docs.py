"""The manual's examples work, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

from agents import crowd

ROOT = Path(__file__).parents[1]


def example(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


def test_the_python_example():
    names = {}
    exec(example("python.md", "python"), names)
    assert names["end"].values["lnode"] == "node_2"


def test_the_story_from_a_complaint_to_a_suite():
    text = (ROOT / "docs" / "finding-a-bug.md").read_text(encoding="utf-8")
    threads, log, overview, check, save, in_ci, export = re.findall(r"(?m)^forkpoint (.*)", text)

    def run(command, graph):
        imports = f"import sys\nsys.path.append({str(ROOT / 'tests')!r})\nfrom agents import crowd\n"
        Path("agent.py").write_text(f"{imports}graph = crowd.{graph}\n")
        ran = subprocess.run(
            [sys.executable, "-m", "forkpoint_ui", *shlex.split(command)], capture_output=True, text=True
        )
        return f"{ran.stdout}{ran.stderr}exit {ran.returncode}"

    with SqliteSaver.from_conn_string("shop.sqlite") as saver:
        crowd.write(saver, 10)
    assert re.findall(r"(?m)^t\d+", run(threads, "graph")) == ["t1"]
    assert "→ refund_order" in run(log, "graph")
    assert "tool:refund_order" in run(overview, "graph")
    assert "3 × refund_order → lookup_order" in run(check, "fixed")
    assert run(save, "fixed").endswith("exit 0")
    assert "Wrote bob.html" in run(export, "fixed")
    Path("shop.sqlite").unlink()
    assert run(in_ci, "fixed").endswith("exit 0")
    assert run(in_ci, "graph").endswith("exit 1")
    assert Path("report.xml").read_text().count("<failure") == 3


def test_links_lead_to_files_and_headings():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        text = page.read_text(encoding="utf-8")
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
                assert anchor in [heading.replace(" ", "-") for heading in headings], f"{page.name}: {anchor}"
