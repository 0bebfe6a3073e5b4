"""Groups errors that differ only in their particulars, such as an order's number or a request's id."""

import re

from forkpoint.values.plain import shorten

_WIDTH = 160
_PARTICULAR = re.compile(
    r"""(?P<kept>(?:code|status|errno|http|error)[\s:='"_]{1,4}\d{1,3}\b)"""
    r"|[\w.+-]+@[\w-]+\.[\w.-]+"
    r"|\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b"
    r"|\b(?=[a-z_]*\d)\w{12,}|\b[\w-]*\d{4}[\w-]*"
    r"|\b0x[\da-f]+|(?<![a-z\d])\d+(?:[.,:-]\d+)*",
    re.IGNORECASE,
)


def cause_of(error: str, blank: str = "#") -> str:
    """Each particular becomes `blank`. A status code stays, since 401 and 429 are different causes."""
    general = _PARTICULAR.sub(lambda found: found["kept"] or blank, error[: _WIDTH * 4])
    return shorten(" ".join(general.split()), _WIDTH)
