"""Sources that ask for the whole feed again and again. A part of an answer would orphan the tracks that it lacks."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

import pandas as pd

from ...model.clock import SECOND, Duration, duration
from ...model.errors import InputError
from ...model.options import flag
from ...schema.frames import to_batch
from ...schema.origin import Origin
from ...schema.reading import AmbiguousReading
from ..arcgis.layer import Layer
from .base import WAKE_EVERY, Delivery, Remote, Source
from .decoder import Decoded, Decoder, RecordFault, distinct_warnings, has_definition
from .raw_tables import RawTable, of_whole

LONGEST_ANSWER = 256 << 20
_LAYER_QUERY = re.compile(r"/(Feature|Map)Server/\d+/query/?$", re.IGNORECASE)
_NOT_FOR_A_COUNT = {"f", "resultoffset", "resultrecordcount", "orderbyfields", "returncountonly"}
_ANSWER = "The answer"


class Answer(NamedTuple):
    body: bytes | pd.DataFrame
    rows: int | None = None  # How many it should have, where the server can say.


class PollDecoder(Decoder):
    """The first poll that has rows is the sample."""

    reads_polls = True

    def poll(self, answer: Answer) -> Decoded:
        """One batch, or none for an empty poll. Whatever may be less than the whole answer is an error."""
        body = answer.body
        if isinstance(body, pd.DataFrame) and has_definition(body):
            return (
                Decoded([body], [self._named(to_batch(body.copy()))], [{}]) if len(body) else Decoded([body])
            )
        if not len(raw := self._stream.aligned(self._whole(answer))):
            return Decoded([body])
        try:
            with distinct_warnings():
                stream, batch, misfits, spellings = self._stream.cast(raw, Origin([_ANSWER]))
                track = batch.definition.tags.get("TRACK_ID")
                if track is not None and pd.isna(batch[track]).all():
                    raise InputError(f"{_ANSWER} has rows, but none with a {track!r}.")
                if misfits and stream.like:
                    raise InputError(next(iter(misfits.values())))
        except AmbiguousReading as error:
            self.ambiguity = error if self._stream.is_unsettled else None
            raise
        if batch.definition.tags:  # A server's notice must not settle the definition.
            self._stream = stream
        decoded = Decoded([body], [batch], [spellings])
        decoded.faults = [
            RecordFault(row, "not a number", f"{why} It is null.", f"Row {row + 1}")
            for row, why in misfits.items()
        ]
        return decoded

    def _whole(self, answer: Answer) -> RawTable:
        body = answer.body
        if isinstance(body, bytes) and body.strip(b"\xef\xbb\xbf \t\r\n") in (b"", b"{}"):
            raise InputError(f"{_ANSWER} is blank. An empty poll is an empty list, or a header with no rows.")
        with distinct_warnings() as doubts:
            raw = of_whole(body, 0, self._request, _ANSWER)
            if doubts:
                raise InputError(doubts[0])
        if len(raw) < (answer.rows or 0):
            raise InputError(
                f"{_ANSWER} has {len(raw):,} of the layer's {answer.rows:,} rows. "
                "Use PollLayer, which asks for every page."
            )
        if not len(raw) and raw.separator and not self._is_our_header(raw.columns):
            start = bytes(body[:100]).decode(errors="replace")
            raise InputError(f"{_ANSWER} is neither JSON, XML nor this feed's CSV: {start!r}.")
        return raw

    def _is_our_header(self, header: Collection[str]) -> bool:
        names, known = {name.casefold() for name in header}, self._stream.definition
        if known is None:
            return len(names) > 1
        made = {known.tags.get("GEOMETRY"), known.tags.get("TIME_START")}
        return names >= {name.casefold() for name in known.fields if name not in made}


class Refused(InputError):
    """A server did not give a poll."""

    retry_after = 0.0  # The seconds that it asks to be left alone.


class _Polling(Source):
    polls = True
    decoder: PollDecoder
    _every: float

    def _poll(self) -> Delivery:
        raise NotImplementedError

    def _is_ready(self) -> bool:
        return True

    def names(self) -> list[str]:
        return [self.decoder.feed_name]

    def deliveries(self, stopping: threading.Event) -> Iterator[Delivery]:
        while True:
            while not self._is_ready():
                if stopping.wait(WAKE_EVERY / 10):
                    return
            began = time.monotonic()
            yield self._poll()
            if stopping.wait(max(0.0, began + self._every - time.monotonic())):
                return


class PollURL(_Polling, Remote):
    """Ask a URL again and again, as the "Poll an External Website" inputs do.

    The answer is JSON, GeoJSON, Esri JSON, XML, GTFS-Realtime or CSV, of up to 256 MB. Each whole answer is a
    poll. One that fails, is blank, is cut off or is one page of several is left out, so it orphans nothing.
    For a layer with more rows than fit a page, use `PollLayer`.

    Parameters
    ----------
    url : str
        URL, for a GET request. No repr, message or recording shows more than its host.
    name : str, optional
        The feed's name: GeoEvent Definition Name.
    every : seconds, or text with a unit, default 30
        Frequency: from the start of one request to the start of the next.
    headers : dict, optional
        Header Parameter Name:Value List. Their values are never shown, and with any, no redirect is followed.
    timeout : seconds, or text with a unit, default 30
        HTTP Timeout, for the whole answer.
    **options
        As for `TCP`. `layer` chooses the list or the element that holds the records.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> ge.sources.PollURL("https://example.com/vehicles.pb?key=secret", "Buses", every="15s")
    PollURL('https://example.com', 'Buses')
    """

    def __init__(
        self,
        url: str,
        name: str | None = None,
        *,
        every: Duration = 30,
        headers: Mapping[str, str] | None = None,
        timeout: Duration = 30,
        **options: Any,
    ) -> None:
        super().__init__(PollDecoder("PollURL", name, options))
        self._set_url(url, ("http", "https"), headers)
        self._every, self._timeout = duration(every, "every") / SECOND, duration(timeout, "timeout") / SECOND

    def _poll(self) -> Delivery:
        return Delivery([Answer(self._get(self._url), self._rows_in_layer())], is_poll=True)

    def _rows_in_layer(self) -> int | None:
        """For a layer's query: how many rows match. Some servers cut a page short without saying so."""
        parts = urlsplit(self._url)
        if not _LAYER_QUERY.search(parts.path):
            return None
        query = [pair for pair in parse_qsl(parts.query) if pair[0].lower() not in _NOT_FOR_A_COUNT]
        counting = parts._replace(query=urlencode([*query, ("returnCountOnly", "true"), ("f", "json")]))
        counted = re.search(rb'"count"\s*:\s*(\d+)', self._get(counting.geturl()))
        if counted is None:
            raise Refused(
                "The layer will not count its rows, so a page may pass for them all. Use PollLayer."
            )
        return int(counted[1])

    def _get(self, url: str) -> bytes:
        import requests

        from ..arcgis.client import wait_asked
        from ..arcgis.timeouts import DeadlineAdapter

        body, session = bytearray(), requests.Session()
        for scheme in ("http://", "https://"):
            session.mount(scheme, DeadlineAdapter())
        # A redirect would hand a key in a header to another host.
        how: dict[str, Any] = {"timeout": self._timeout, "stream": True, "allow_redirects": not self._headers}
        with session, session.get(url, headers=self._headers, **how) as response:
            if response.status_code != 200:
                refusal = Refused(f"The server answered HTTP {response.status_code}.")
                refusal.retry_after = wait_asked(response)
                raise refusal
            if not {"next", "prev"}.isdisjoint(response.links):
                raise Refused(
                    "The answer is one page of several, as its Link header says. Ask for all at once."
                )
            for piece in response.iter_content(1 << 16):
                body += piece
                if len(body) > LONGEST_ANSWER:
                    raise InputError(f"The answer is over {LONGEST_ANSWER >> 20} MB, which is the limit.")
        return bytes(body)


class PollLayer(_Polling):
    """Query a layer again and again, as "Poll an ArcGIS Server for Features" does.

    All the pages of one answer are one poll.

    Parameters
    ----------
    layer : FeatureLayer or FeatureTable
    name : str, optional
        The feed's name: GeoEvent Definition Name.
    where : str, optional
        Query Definition, as SQL. By default every row.
    every : seconds, or text with a unit, default 30
        Refresh Interval.
    delete : bool, default False
        Delete Polled Features: each row, once the service has taken it. One that fails stays for the next poll.
    **options
        As for `TCP`.

    Examples
    --------
    The first poll comes at the start, and a stop waits for it.

    >>> import geoevent_nb as ge
    >>> import pandas as pd
    >>> trucks = ge.FeatureTable(pd.DataFrame({"truck": ["a", "b"], "speed": [0, 50]}))
    >>> live = ge.Live(ge.NoOperation(), ge.sources.PollLayer(trucks, where="speed > 0")).start()
    >>> live.stop()
    >>> live.recent()["truck"].tolist()
    ['b']
    """

    def __init__(
        self,
        layer: Layer,
        name: str | None = None,
        *,
        where: str | None = None,
        every: Duration = 30,
        delete: bool = False,
        **options: Any,
    ) -> None:
        if not isinstance(layer, Layer):
            raise InputError(
                f"PollLayer takes ge.FeatureLayer(url) or a FeatureTable, not a {type(layer).__name__}."
            )
        super().__init__(PollDecoder("PollLayer", name, options))
        self._layer, self._where, self._every = layer, where, duration(every, "every") / SECOND
        self._deletes, self._awaits_deletion = flag(delete, "delete"), False

    def __repr__(self) -> str:
        options = [f"where={self._where!r}"] * (self._where is not None) + ["delete=True"] * self._deletes
        return f"PollLayer({', '.join([repr(self._layer), *options])})"

    def _poll(self) -> Delivery:
        rows = self._layer.query(self._where)
        self._awaits_deletion = self._deletes and len(rows) > 0
        on_settled = partial(self._delete, rows) if self._awaits_deletion else None
        return Delivery([Answer(rows)], is_poll=True, on_settled=on_settled)

    def _is_ready(self) -> bool:
        return not self._awaits_deletion  # Or the same rows would come twice.

    def _delete(self, rows: pd.DataFrame, taken: Sequence[int]) -> None:
        try:
            self._layer.apply_edits(deletes=rows.iloc[list(taken)])
        finally:
            self._awaits_deletion = False
