"""What a logger writes around each message: when it came, and from whom."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import filterfalse, islice

from ...model.errors import InputError
from ...schema.names import has_id, has_position, has_time
from .layout import usual_names

_ZONE = (
    r"UTC|GMT|Z|(?:[A-Z]|A[CEKW]|NZ)[SD]T|[CEW]ES?T"
    r"|(?:Africa|America|Asia|Atlantic|Australia|Etc|Europe|Indian|Pacific|US)/[\w/+-]+"
)
_OFFSET = r" ?[-+]\d\d:?\d\d|(?<=GMT|UTC)[-+]\d\d?"
_CLOCK = rf"\d\d?:\d\d:\d\d(?:\.\d+|,\d{{3}}\b)?(?: ?[AP]M\b)?(?: ?(?:{_ZONE})\b)?(?:(?:{_OFFSET})\b)?"
_MONTH_AND_DAY = r"(?:[A-Z][a-z]{2} )?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +\d\d?"
_DATE = r"\d{4}[-/.]\d\d[-/.]\d\d|\d\d?[-/. ](?:\d\d?|[A-Za-z]{3})[-/. ]\d{2,4}|\d{8}"
_EPOCH = r"1\d{9}(?:\d{3}){0,3}(?:\.\d+)?"
_TIME = re.compile(
    rf"(?<![\w.])(?:(?P<date>{_DATE})(?:T|[\s,;_-]+)(?P<clock>{_CLOCK})"
    rf"|{_MONTH_AND_DAY} (?:\d{{4}} {_CLOCK}|{_CLOCK}(?: \d{{4}})?)"
    rf"|(?:19|20)\d{{6}}[T_ ]?\d{{6}}(?:\.\d+)?Z?|{_EPOCH}|{_CLOCK})(?![\w.])"
)
_NO_NAMES = {"NMEA", "NMEA0183", "N", "INFO", "DEBUG", "TRACE", "RX", "IN", "RECV", "DATA"}
_RESAVED = r'[$!][A-Z]{5}"?([;\t])(?:[^;\t]*\1){4}.*\*[0-9A-F]{2}'
_XML_AFTER_TEXT = r"""(?i)^[^<"]*<[?\w].*\blat(itude)?(=["']|>[^<]*</)"""
_PAIRS = r'^[^"{]*?(?:\b[A-Za-z]\w*(?:: |=)[^\s,;"]+(?: [\d:.]+)?(?:[,; ] ?|$)){3}'
_NO_TABLES = {
    # A spreadsheet also drops zeros and quotes values, so putting the commas back would not mend it.
    _RESAVED: "is an NMEA 0183 or AIS log with semicolons or tabs in place of its commas, as a spreadsheet saves it. "
    "Read the log as the receiver wrote it.",
    _XML_AFTER_TEXT: "has XML after other text on each line. Save the XML alone: documents that follow one another "
    "are read as one feed.",
    _PAIRS: "is a log of `key: value` pairs, not a table. Export the locations as CSV or JSON. If it is a table with "
    "no header, name its columns with columns=.",
}
_WORD = re.compile(r"\w[\w./:@+-]*")


def content_lines(lines: Iterable[str], most: int) -> list[str]:
    """The first that are no remarks."""
    return list(islice(filterfalse(is_remark, lines), most))


def refuse_other_logs(lines: Sequence[str], source: str) -> None:
    """Text that would be read as a table of nonsense."""
    lines = content_lines(lines, 50)
    for pattern, words in _NO_TABLES.items():
        fits = [re.search(pattern, line[:2000]) is not None for line in lines]
        are_many = sum(fits) * (5 if pattern == _PAIRS else 2) > len(lines)  # A server logs much else too.
        # A header makes a table, with a column of such text.
        if are_many and (fits[0] or usual_names(re.split(r"[,;\t|]", lines[0])) < 2):
            raise InputError(f"{source} {words}")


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

    >>> stamp_and_label("[2024-05-23 08:00:00] van7,")
    ('2024-05-23 08:00:00', 'van7')
    """
    if not margin or margin.isspace():
        return None, ""
    found = next((time for time in _TIME.finditer(margin) if time[0] not in units), None)
    stamp = found and (f"{found['date']} {found['clock'].replace(',', '.')}" if found["date"] else found[0])
    rest = _TIME.sub(lambda time: time[0] if time[0] in units else " ", margin)
    is_text = rest.replace("\t", " ").strip().isprintable() and "\ufffd" not in rest
    words = [word.rstrip(":") for word in _WORD.findall(rest)] if is_text else []
    return stamp or None, " ".join(word for word in words if word.upper() not in _NO_NAMES)
