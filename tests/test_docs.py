"""The manual's examples work, and its links lead somewhere."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def example(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


def test_the_python_example():
    names = {}
    exec(example("python.md", "python"), names)
    assert names["end"].values["lnode"] == "node_2"


def test_links_lead_to_files_and_headings():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        text = page.read_text(encoding="utf-8")
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
                assert anchor in [heading.replace(" ", "-") for heading in headings], f"{page.name}: {anchor}"
