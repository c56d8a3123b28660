"""What a logger writes around each message: when it came, and from whom."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence

from ...schema.names import (
    has_id,
    has_position,
    has_time,
)

_ZONE = (
    r"UTC|GMT|Z|(?:[A-Z]|A[CEKW]|NZ)[SD]T|[CEW]ES?T"
    r"|(?:Africa|America|Asia|Atlantic|Australia|Etc|Europe|Indian|Pacific|US)/[\w/+-]+"
)
_OFFSET = r" ?[-+]\d\d:?\d\d|(?<=GMT|UTC)[-+]\d\d?"
_CLOCK = rf"\d\d?:\d\d:\d\d(?:\.\d+|,\d{{3}}\b)?(?: ?[AP]M\b)?(?: ?(?:{_ZONE})\b)?(?:(?:{_OFFSET})\b)?"
_MONTH_AND_DAY = r"(?:[A-Z][a-z]{2} )?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +\d\d?"
_DATE = r"\d{4}[-/.]\d\d[-/.]\d\d|\d\d?[-/. ](?:\d\d?|[A-Za-z]{3})[-/. ]\d{2,4}|\d{8}"
_EPOCH = r"1\d{9}(?:\d{3}){0,3}(?:\.\d+)?"
_TAG_BLOCK = re.compile(r"\\[a-z]:[^\\]*\\")
_TIME = re.compile(
    rf"(?<![\w.])(?:(?P<date>{_DATE})(?:T|[\s,;_-]+)(?P<clock>{_CLOCK})"
    rf"|{_MONTH_AND_DAY} (?:\d{{4}} {_CLOCK}|{_CLOCK}(?: \d{{4}})?)"
    rf"|(?:19|20)\d{{6}}[T_ ]?\d{{6}}(?:\.\d+)?Z?|{_EPOCH}|{_CLOCK})(?![\w.])"
)
_NO_NAMES = {"NMEA", "NMEA0183", "N", "INFO", "DEBUG", "TRACE", "RX", "IN", "RECV", "DATA"}
_WORD = re.compile(r"\w[\w./:@+-]*")


def content_lines(lines: Iterable[str]) -> list[str]:
    return [line for line in lines if not is_remark(line)]


def is_remark(line: str) -> bool:
    """A blank line, a comment, or what server-sent events put between their data."""
    return not line.strip() or line.startswith(("#", ":", "event: ", "id: ", "retry: "))


def is_table(before: Sequence[str], margin: str) -> bool:
    """Whether messages are one column of a table that is a feed without them.

    `before` are the lines up to the first message, and `margin` is that line without it.
    """
    for line in before[:20]:
        names = [name for name in re.split(r"[,;\t|]", line)[:200] if len(name) < 60]
        if has_position(names) or (len(names) > 2 and has_id(names) and has_time(names)):
            return True
    return bool(re.search(r"(?<![\d.])\d{1,3}\.\d{3,}[,;\t|] ?-?\d{1,3}\.\d{3,}", _TIME.sub(" ", margin)))


def stamp_and_label(margin: str, units: Collection[str] = ()) -> tuple[str | None, str]:
    """From a line without its message: the first time in it, as it is written, and the other words.

    `units` are ids that look like times.

    >>> stamp_and_label("[2024-05-23 08:00:00] van7,"), stamp_and_label(r"\\\\s:pier,c:1716451200*3F\\\\")
    (('2024-05-23 08:00:00', 'van7'), ('1716451200', 'pier'))
    """
    if not margin or margin.isspace():
        return None, ""
    if blocks := _TAG_BLOCK.findall(margin):
        tags = dict(re.findall(r"[\\,]([a-z]):([^,*\\]*)", "".join(blocks)))
        stamp, label = stamp_and_label(_TAG_BLOCK.sub(" ", margin), units)
        return tags.get("c") or stamp, tags.get("s") or label
    found = next((time for time in _TIME.finditer(margin) if time[0] not in units), None)
    stamp = found and (f"{found['date']} {found['clock'].replace(',', '.')}" if found["date"] else found[0])
    rest = _TIME.sub(lambda time: time[0] if time[0] in units else " ", margin)
    is_text = rest.replace("\t", " ").strip().isprintable() and "\ufffd" not in rest
    words = [word.rstrip(":") for word in _WORD.findall(rest)] if is_text else []
    return stamp or None, " ".join(word for word in words if word.upper() not in _NO_NAMES)
