"""A check's verdicts as JUnit XML, which CI services show as tests."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from forkpoint.errors import ForkpointError
from forkpoint.files import writing
from forkpoint.service.requests.reported_checks import CheckReport, TaskVerdict
from forkpoint_ui.reports.checks import summary, verdict_lines

_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Case(NamedTuple):
    group: str
    name: str
    fault: Literal["failure", "error", "skipped"] | None = None
    message: str = ""
    text: str = ""


def _case(verdict: TaskVerdict, failing: Collection[str]) -> Case:
    case = Case(verdict.node or "forkpoint", verdict.name)
    if verdict.outcome in failing:
        case = case._replace(fault="failure" if verdict.outcome == "different" else "error")
    elif verdict.outcome == "skipped":
        case = case._replace(fault="skipped")
    return case._replace(message=verdict.group, text="\n".join(verdict_lines(verdict)))


def cases_of(report: CheckReport, failing: Collection[str]) -> list[Case]:
    """`failing` has the outcomes that do not pass. Nor does a check that was stopped."""
    cases = [_case(verdict, failing) for verdict in report.verdicts]
    return [*cases, _no_result(summary(report))] if report.is_stopped else cases


def _no_result(reason: str) -> Case:
    return Case("forkpoint", "check", "error", reason, reason)


@contextlib.contextmanager
def noting_errors(path: Path, name: str) -> Iterator[None]:
    """However the check inside this ends, CI finds neither an earlier report nor one that passes."""
    if os.path.isfile(path) and not _is_report(path):
        raise ForkpointError(f"{path} exists and is no JUnit report, so it is left alone. Pick another name.")
    write(path, name, [_no_result("The check did not end.")])
    try:
        yield
    except ForkpointError as error:
        write(path, name, [_no_result(str(error))])
        raise


def _is_report(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            start = file.read(1000)
    except OSError:
        return False
    return not start or (b"<testsuite" in start and start.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<"))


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
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
