"""A check's verdicts as JUnit XML, which CI services show as tests."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from forkpoint.errors import ForkpointError

_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Case(NamedTuple):
    group: str
    name: str
    fault: Literal["failure", "error", "skipped"] | None = None
    message: str = ""
    text: str = ""


def _legal(text: str) -> str:
    """XML has no way to write most control characters, not even as references."""
    return _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], text)


def write(path: Path, name: str, cases: Sequence[Case]) -> None:
    faults = Counter(case.fault for case in cases)
    counts = {
        "tests": str(len(cases)),
        "failures": str(faults["failure"]),
        "errors": str(faults["error"]),
        "skipped": str(faults["skipped"]),
    }
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name=_legal(name))
    for case in cases:
        test = ElementTree.SubElement(suite, "testcase", classname=_legal(case.group), name=_legal(case.name))
        if case.fault:
            ElementTree.SubElement(test, case.fault, message=_legal(case.message)).text = _legal(case.text)
    ElementTree.indent(root)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
    except OSError as error:
        raise ForkpointError(f"{path} cannot be written: {error.strerror}. Pick another place.") from error
