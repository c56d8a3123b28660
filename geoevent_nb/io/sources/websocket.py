"""WebSocket: messages from a server, such as an ArcGIS stream service."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from .base import LONGEST_MESSAGE, QUIET, WAKE_EVERY, Delivery, Remote
from .decoder import Decoder

_SILENT = logging.Logger(__name__, logging.CRITICAL)  # The library's debug log has the URL's token in it.


class WebSocket(Remote):
    """Take a server's messages, as "Subscribe to an External WebSocket for JSON" does.

    Each is JSON, CSV, NMEA or AIS, of up to 16 MB. A lost connection is made again.

    Parameters
    ----------
    url : str
        URI. A stream service's is `wss://…/StreamServer/subscribe?token=…`. No repr, message or recording shows
        more than its host.
    name : str, optional
        The feed's name: GeoEvent Definition Name.
    headers : dict, optional
        Sent when connecting. Their values are never shown.
    **options
        As for `TCP`.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> ge.sources.WebSocket("wss://example.com/Buses/StreamServer/subscribe?token=secret")
    WebSocket('wss://example.com')
    """

    def __init__(
        self, url: str, name: str | None = None, *, headers: Mapping[str, str] | None = None, **options: Any
    ) -> None:
        super().__init__(Decoder("WebSocket", name, options))
        self._set_url(url, ("ws", "wss"), headers)

    def deliveries(self, stopping: threading.Event) -> Iterator[Delivery]:
        from websockets.exceptions import ConnectionClosed
        from websockets.sync.client import connect

        with connect(
            self._url,
            additional_headers=self._headers,
            max_size=LONGEST_MESSAGE,
            close_timeout=1,
            logger=_SILENT,
        ) as connection:
            yield Delivery()
            reader = self.decoder.reader()
            while True:
                is_stopping = stopping.is_set()
                try:
                    message = connection.recv(QUIET if is_stopping else WAKE_EVERY)
                except TimeoutError:
                    if is_stopping:
                        break
                except ConnectionClosed:
                    yield Delivery(reader.finish())
                    raise
                else:
                    yield Delivery(reader.read(message))
            yield Delivery(reader.finish())
