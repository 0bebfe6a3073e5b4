"""The moments that `since:` and `until:` take."""

import re
import time
from datetime import date, datetime, timedelta

_SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), 86_400),
    **dict.fromkeys(("w", "week"), 604_800),
}
_DAYS_AGO = {"today": 0, "yesterday": 1}


def moment(text: str) -> float | None:
    """In seconds since 1970. A day stands for its start, and a time with no zone is local."""
    word = "".join(text.lower().split()).removesuffix("ago")
    if word in _DAYS_AGO:
        text = str(date.today() - timedelta(days=_DAYS_AGO[word]))
    elif (ago := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([a-z]+?)s?", word)) and ago[2] in _SECONDS:
        return time.time() - float(ago[1]) * _SECONDS[ago[2]]
    try:
        return datetime.fromisoformat(text.strip().upper()).timestamp()
    except (ValueError, OverflowError, OSError):
        return None
