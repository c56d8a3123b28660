"""What an answer says of itself: that the request failed, or that it is one page of several.

Taken for a poll, either would orphan the tracks that it lacks. Only the envelope is read, since a vehicle's own
`status` can be "error".
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...model.errors import InputError
from ...schema.names import has_id, has_position
from ...schema.origin import quoted
from .records import TEXT

_DEEPEST = 4
_NOTHING = {"", "0", "false", "none", "null", "no", "ok", "no error", "success", "200"}
_FALSE = {"false", "0", "no"}
# Keys are in lower case, with only their letters.
_STATUS = re.compile(r"(http|response|result|request)?(status|stat|state|result|outcome|code|statuscode)")
_BAD_STATUS = re.compile(
    r"[45]\d\d|206|err|ko|nok|(?!no.?err).*(error|fail|denied|unauthori|forbidden|invalid|unavailable|limit|quota"
    r"|throttl|too.many|time.?out|partial|incomplete).*"
)
_SUCCESS = re.compile(r"(is)?(success|successful|succeeded|ok)|status")
_ERROR = re.compile(
    r"(is|has)?(error|errors|err|exception|fault)(message|msg|code|text|description|report|condition)?"
)
_MORE = re.compile(
    r"(odata)?(next|prev|previous)(page)?(url|uri|link|href|token|cursor|offset)?|continuation(token)?"
    r"|(has|is)?(more(data|results|pages|available)?|next(page)?|truncated|partial|incomplete(results)?|limitexceeded)"
)
_LAST = re.compile(r"(is)?last(page)?|islastpage")
_PAGES = re.compile(r"(total|num|numberof)pages|pagecount|pages|lastpage")
_TOTAL = re.compile(r"numbermatched|total(features|count|results|records|items|elements|rows)?")


def check_succeeded(document: Any, source: str) -> None:
    """Refuse an answer that says that its request failed."""
    for key, bare, value in _envelope(document):
        if _says_failed(bare, value):
            raise InputError(
                f"{source} says that its request failed: {key} is {quoted(value)}. "
                "Leave it out: a failed answer is not an empty one."
            )


def check_one_page(document: Any, rows: int, source: str) -> None:
    """Refuse an answer of so many rows that says that there are more."""
    for key, bare, value in _envelope(document):
        if _says_more(bare, value, rows):
            raise InputError(
                f"{source} is one page of a longer answer: {key} is {quoted(value)}. The tracks of the other "
                "pages would pass for orphans. Ask the server for all of them at once, or join the pages."
            )


def _envelope(holder: Any, depth: int = 0) -> Iterator[tuple[str, str, Any]]:
    """The members of each object that is around or beside the records, and is none: key, its letters, and value."""
    if not isinstance(holder, dict) or depth > _DEEPEST:
        return
    members = {str(key): held.get(TEXT, held) if type(held) is dict else held for key, held in holder.items()}
    # An envelope may have a request's id or the centre of a search, but then it has a list too.
    plain = [key for key, held in members.items() if type(held) not in (dict, list)]
    if has_id(plain) + has_position(members) <= (depth == 0 and list in map(type, members.values())):
        for key, held in members.items():
            yield key, re.sub("[^a-z]", "", key.casefold()), held
            yield from _envelope(held, depth + 1)


def _says_failed(key: str, value: Any) -> bool:
    word = _word(value)
    if _SUCCESS.fullmatch(key) and word in _FALSE and (key, word) != ("status", "0"):
        return True
    if _STATUS.fullmatch(key):
        return _BAD_STATUS.fullmatch(word) is not None
    return _ERROR.fullmatch(key) is not None and _is_something(value)


def _says_more(key: str, value: Any, rows: int) -> bool:
    word = _word(value)
    if key in ("link", "links") and not (isinstance(value, Mapping) and "rel" not in value):
        links = value if isinstance(value, list) else [value]
        return any(isinstance(link, Mapping) and link.get("rel") in ("next", "prev") for link in links)
    if word.isdecimal() and _PAGES.fullmatch(key):
        return float(word) > 1
    if word.isdecimal() and _TOTAL.fullmatch(key):
        return float(word) > rows
    if _LAST.fullmatch(key):
        return word == "false"
    return _MORE.fullmatch(key) is not None and _is_something(value)


def _is_something(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(_is_something, value.values()))
    return bool(value) if isinstance(value, list) else _word(value) not in _NOTHING


def _word(value: Any) -> str:
    return "" if isinstance(value, Mapping | list) else str(value)[:200].strip().casefold()
