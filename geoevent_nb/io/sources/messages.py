"""Messages: any Python iterable as a source."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

from ...model.errors import InputError
from .base import Delivery, Source
from .decoder import Decoder


class Messages(Source):
    """Take whatever an iterable yields. This is how a Kafka or MQTT client plugs in.

    Parameters
    ----------
    messages : iterable
        Dicts, lists of dicts, events, frames, or JSON, CSV, NMEA or AIS as text or bytes. Yield None while there
        is nothing: a stop takes messages up to the next None, and cannot end a call that blocks.
    name : str, optional
        The feed's name: GeoEvent Definition Name.
    **options
        As for `TCP`.

    Examples
    --------
    A malformed message costs only itself.

    >>> import geoevent_nb as ge
    >>> source = ge.sources.Messages([{"id": "a"}, '{"id": ', b'{"id": "b"}'], "Trucks")
    >>> with ge.Live(ge.NoOperation(), source) as live:
    ...     live.wait()
    True
    >>> live.recent()["id"].tolist(), live.counts["malformed"]
    (['a', 'b'], 1)
    """

    ends = True

    def __init__(self, messages: Iterable[Any], name: str | None = None, **options: Any) -> None:
        if not isinstance(messages, Iterable) or isinstance(messages, str | bytes | Mapping):
            raise InputError(
                f"A {type(messages).__name__} is not a source. Give an iterable of messages, a feed, or one of "
                "ge.sources, such as ge.sources.PollURL(url)."
            )
        super().__init__(Decoder("Messages", name, options))
        self._kind, self._messages = type(messages).__name__, iter(messages)
        self._reader = self.decoder.reader()

    def __repr__(self) -> str:
        return f"Messages(<{self._kind}>)"

    def resources(self) -> list[Hashable]:
        return [id(self._messages)]

    def deliveries(self, stopping: threading.Event) -> Iterator[Delivery]:
        yield Delivery()
        is_stopping = stopping.is_set()
        for message in self._messages:
            if message is not None:
                yield Delivery(self._reader.read(message))
            elif is_stopping:  # A None from before the stop does not show that nothing came since.
                return
            is_stopping = stopping.is_set()
        yield Delivery(self._reader.finish(), state="finished")
