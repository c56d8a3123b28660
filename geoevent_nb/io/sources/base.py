"""Source: what a live run asks of anything that brings events."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

import pandas as pd

from ...model.batch import Batch
from ...model.errors import InputError
from .decoder import Decoder
from .records import Gone

_LIKE_A_KEY = re.compile(r"(?=.*\d).{6,}|[A-Z_-]{3,}|.{16,}")  # Of the parts of a path.
_TABLES = (pd.DataFrame, Batch)
LONGEST_MESSAGE = 16 << 20
WAKE_EVERY = 0.1  # Seconds. A source that is waiting looks this often whether it should stop.
QUIET = 0.5  # Seconds. At a stop, a connection that is silent for this long has nothing more in transit.


class Delivery(NamedTuple):
    """With no records and no poll, it only tells the source's state."""

    records: Sequence[Any] = ()
    is_poll: bool = False  # Then its one record is the whole answer.
    polled: str | None = None  # A poll of this feed ended after these records.
    clock: int | None = None  # A recording's own time.
    state: Literal["listening", "connected", "finished"] = "connected"
    sender_has_closed: bool = False  # Then there is an end to its records, and a stop takes them all.
    # Called once for a poll, with the numbers of the rows that the service took: none, if it was dropped or failed.
    on_settled: Callable[[Sequence[int]], None] | None = None

    @property
    def size(self) -> int:
        """For the queue's limit. A table counts its rows."""
        size = 0
        for record in self.records:  # For each message, so a generator would show.
            size += len(record) if isinstance(record, _TABLES) else type(record) is not Gone
        return size


class Source:
    ends = False  # Whether it can run out. Any other is tried again when it fails.
    keeps_time = False  # Whether its events bring their own clock, as recorded ones do.
    polls = False
    first_state = "connecting"
    is_reading_ahead = (
        False  # It is emptying its buffers, which is bounded, and cannot yet say who is still sending.
    )

    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder

    def deliveries(self, stopping: threading.Event) -> Iterator[Delivery]:
        """Run in a thread of its own. It goes on from where it was.

        Once `stopping` is set, it hands over what has been sent already, and returns.
        """
        raise NotImplementedError

    def open(self) -> None:
        """Called by `start`, so that a port in use is an error there."""

    def close(self) -> None:
        """Called by `stop`."""

    def resources(self) -> list[Hashable]:
        """What no two runs can use at once."""
        return [id(self)]

    def address(self) -> str:
        """What tells it from another source, secrets included. Never show it."""
        return repr(self)

    def names(self) -> list[str] | None:
        """The names of its feeds, if they are known before any event."""
        return None if self.decoder.name is None else [self.decoder.name]

    def scrubbed(self, message: str) -> str:
        """The message without this source's secrets."""
        return message


class Remote(Source):
    """Its URL and headers may hold keys, which no repr, message or recording shows."""

    def _set_url(self, url: str, schemes: Sequence[str], headers: Any) -> None:
        parts = urlsplit(url if isinstance(url, str) else "")
        if parts.scheme not in schemes or not parts.hostname:
            raise InputError(f"{type(self).__name__} needs a URL that starts with {' or '.join(schemes)}://.")
        self._url, self._headers = url, dict(headers or {})
        self._shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        values = [
            parts.password,
            *(value for _, value in parse_qsl(parts.query)),
            *map(str, self._headers.values()),
        ]
        in_path = [part for part in re.split("[/;=]", parts.path) if _LIKE_A_KEY.fullmatch(part)]
        in_path += [parts.path] * (len(parts.path) > 1)
        spellings = {
            spell(value) for value in values if value and len(value) > 5 for spell in (str, quote, quote_plus)
        }
        spellings |= {spell(part) for part in in_path for spell in (str, quote, unquote)}
        self._secrets = sorted(spellings | ({parts.query} - {""}), key=len, reverse=True)

    def scrubbed(self, message: str) -> str:
        for secret in self._secrets:
            message = message.replace(secret, "<hidden>")
        return message

    def __repr__(self) -> str:
        name = "" if self.decoder.name is None else f", {self.decoder.name!r}"
        return f"{type(self).__name__}({self._shown!r}{name})"

    def address(self) -> str:
        return self._url
