"""TCP: text from whoever connects, as GeoEvent's "Receive Text from a TCP Socket" input takes it."""

from __future__ import annotations

import re
import select
import selectors
import socket
import threading
import time
from collections.abc import Generator, Hashable, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

from ...model.errors import InputError
from ...model.options import text, whole_number
from .base import LONGEST_MESSAGE, QUIET, WAKE_EVERY, Delivery, Source
from .decoder import Decoder
from .records import RecordReader, Unreadable

_MOST_CONNECTIONS = 64
_BYTES_AT_ONCE = 1 << 14
_MOST_IN_TRANSIT = 32 << 20  # Bytes. A connection's buffers hold about 10 MB.
_SHOWS_ITS_END = re.compile(
    rb"(?s)([{[].*[]}]|[^$!]*[$!].*\*[0-9A-Fa-f]{2})"
)  # JSON, or a sentence with its checksum.
_Connections: TypeAlias = "dict[Any, _Connection]"


class TCP(Source):
    """Listen for lines of CSV, JSON, NMEA or AIS, as "Receive Text from a TCP Socket" does.

    Point the GeoEvent Simulator at this host and port. Up to 64 senders can be connected at once, and a line can
    be 16 MB long. What a closed connection sent comes before anything of a later one.

    Parameters
    ----------
    port : int, default 5565
        Server Port. With 0, the attribute `port` is a free one once the run has started.
    name : str, optional
        The feed's name: GeoEvent Definition Name. By default it is `like`'s, or the one that starts each of a
        Simulator's lines, or else "Feed".
    host : str, default "127.0.0.1"
        The address to listen on. By default only this machine can connect. There is no sign-in.
    **options
        `read_feed`'s options, except `received` and `every`, since the time of arrival is the clock. Also
        `separator` (Attribute Separator: the header's, or else a comma), and `like`: a feed or a `Definition` that
        gives the name, the fields, their types and the tags.
        Lines of CSV should have a header, `columns` or `like`.

    Examples
    --------
    A stop finishes what was sent.

    >>> import socket
    >>> import geoevent_nb as ge
    >>> source = ge.sources.TCP(0, columns=["id", "speed"])
    >>> with ge.Live(ge.NoOperation(), source) as live:
    ...     with socket.create_connection(("127.0.0.1", source.port)) as sender:
    ...         sender.sendall(b"7,50\\n007,60\\n")
    >>> live.recent()["id"].tolist()
    ['7', '007']
    """

    first_state = "listening"

    def __init__(
        self, port: int = 5565, name: str | None = None, *, host: str = "127.0.0.1", **options: Any
    ) -> None:
        super().__init__(Decoder("TCP", name, options))
        self.host, self.port = text(host, "host"), whole_number(port, "port", least=0)
        self._listener: socket.socket | None = None

    def __repr__(self) -> str:
        return f"TCP({self.port})"

    def resources(self) -> list[Hashable]:
        return [("tcp", self.port) if self.port else id(self)]

    def open(self) -> None:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            self._listener = socket.create_server((self.host, self.port), family=family)
        except (OSError, OverflowError) as error:
            raise InputError(
                f"Cannot listen on {self.host}, port {self.port}: {error}. Choose another port."
            ) from None
        self._listener.setblocking(False)
        self.port = self._listener.getsockname()[1]

    def close(self) -> None:
        if self._listener is not None:
            self._listener.close()

    def deliveries(self, stopping: threading.Event) -> Iterator[Delivery]:
        assert self._listener is not None
        senders: _Connections = {}
        with selectors.DefaultSelector() as selector:
            selector.register(self._listener, selectors.EVENT_READ)
            try:
                while not stopping.is_set():
                    yield from self._serve(selector, senders, WAKE_EVERY)
                yield from self._in_transit(selector, senders)
                while (yield from self._serve(selector, senders, QUIET if senders else 0)):
                    pass
                yield Delivery([record for sender in senders.values() for record in sender.broken_off()])
            finally:
                for connection in senders:
                    connection.close()

    def _serve(
        self, selector: selectors.BaseSelector, senders: _Connections, timeout: float
    ) -> Generator[Delivery, None, bool]:
        """Deliver from each socket that is ready, and say whether any was."""
        ready = [key.fileobj for key, _ in selector.select(timeout)]
        for connection in ready:
            if connection is self._listener:
                yield from self._catch_up(selector, senders)
                records = self._accept(selector, senders)
            elif connection in senders:
                records = senders[connection].receive()
                _forget_gone(selector, senders)
            else:
                continue
            yield Delivery(records, state="connected" if senders else "listening")
        return bool(ready)

    def _catch_up(self, selector: selectors.BaseSelector, senders: _Connections) -> Iterator[Delivery]:
        """Before a newcomer, who may be one of them calling again, take what the others have already sent."""
        for sender in senders.values():
            yield from sender.deliveries(*self._read_ahead(sender, _MOST_IN_TRANSIT // 2))
        _forget_gone(selector, senders)

    def _read_ahead(self, sender: _Connection, room: int) -> tuple[list[bytes], bool]:
        self.is_reading_ahead = True
        try:
            return sender.read_ahead(room)
        finally:
            self.is_reading_ahead = False

    def _accept(self, selector: selectors.BaseSelector, senders: _Connections) -> list[Unreadable]:
        assert self._listener is not None
        connection, address = self._listener.accept()
        if len(senders) >= _MOST_CONNECTIONS:
            connection.close()
            return [Unreadable(f"Refused a connection: {_MOST_CONNECTIONS} are open.", "")]
        connection.setblocking(False)
        senders[connection] = _Connection(connection, self.decoder.reader(address[0]))
        selector.register(connection, selectors.EVENT_READ)
        return []

    def _in_transit(self, selector: selectors.BaseSelector, senders: _Connections) -> Iterator[Delivery]:
        """What the buffers hold at a stop. Bytes are quick to read, which shows the senders that have closed."""
        with suppress(BlockingIOError):
            while len(senders) < _MOST_CONNECTIONS:
                self._accept(selector, senders)
        room, held = _MOST_IN_TRANSIT, []
        for sender in senders.values():
            pieces, has_closed = self._read_ahead(sender, room // 2)
            room -= sum(map(len, pieces))
            held.append((sender, pieces, has_closed))
        for sender, pieces, has_closed in sorted(held, key=lambda each: not each[2]):
            yield from sender.deliveries(pieces, has_closed)
        _forget_gone(selector, senders)


def _forget_gone(selector: selectors.BaseSelector, senders: _Connections) -> None:
    for connection in [connection for connection, sender in senders.items() if sender.has_gone]:
        selector.unregister(connection)
        senders.pop(connection).connection.close()


class _Connection:
    def __init__(self, connection: socket.socket, reader: RecordReader) -> None:
        self.connection, self._reader = connection, reader
        self._unfinished = bytearray()  # The last line so far.
        self._ends_its_lines = self.has_gone = False

    def receive(self) -> list[Any]:
        try:
            data = self.connection.recv(_BYTES_AT_ONCE)
        except BlockingIOError:
            return []
        except OSError:
            return self.broken_off()
        return self.take(data) if data else self._closed()

    def read_ahead(self, room: int) -> tuple[list[bytes], bool]:
        """The bytes that are waiting, and whether the sender has closed after them."""
        pieces: list[bytes] = []
        deadline, patience = time.monotonic() + WAKE_EVERY, 0.0
        with suppress(OSError):
            while room > 0 and select.select([self.connection], [], [], patience)[0]:
                if not (piece := self.connection.recv(_BYTES_AT_ONCE)):
                    return pieces, True
                pieces.append(piece)
                room -= len(piece)
                patience = WAKE_EVERY  # The rest may be on its way.
                if len(piece) < _BYTES_AT_ONCE and time.monotonic() > deadline:
                    break  # It is still sending, and we are level with it.
                if len(piece) == _BYTES_AT_ONCE:
                    deadline = time.monotonic() + WAKE_EVERY
        return pieces, False

    def deliveries(self, pieces: list[bytes], has_closed: bool) -> Iterator[Delivery]:
        for piece in pieces:
            yield Delivery(self.take(piece), sender_has_closed=has_closed)
        if has_closed:
            yield Delivery(self._closed(), sender_has_closed=True)

    def _closed(self) -> list[Any]:
        """The system closes a dead sender's connection too. Only one that sends no newlines means to end without."""
        if self._ends_its_lines:
            return self.broken_off(
                "The last line has no newline, as those before it had, so it may be cut off."
            )
        self.has_gone = True
        return [*self._reader.read_lines(bytes(self._unfinished)), *self._reader.finish()]

    def take(self, data: bytes) -> list[Any]:
        if self.has_gone:
            return []
        self._unfinished += data
        if ending := next((ending for ending in (b"\n", b"\r") if ending in data), None):
            self._ends_its_lines = True
            lines, _, self._unfinished = self._unfinished.rpartition(ending)
            return self._reader.read_lines(bytes(lines))
        if len(self._unfinished) > LONGEST_MESSAGE:
            return self.broken_off(f"A line is over {LONGEST_MESSAGE >> 20} MB.")
        return []

    def broken_off(
        self, why: str = "The connection ended in mid-line, and not by the sender's closing it."
    ) -> list[Any]:
        """Its last line may lack some digits, unless it is of a kind that shows where it ends."""
        line, self._unfinished, self.has_gone = bytes(self._unfinished).strip(), bytearray(), True
        if not line or _SHOWS_ITS_END.fullmatch(line):
            last = self._reader.read_lines(line)
        else:
            last = [Unreadable(why, line[:2000].decode(errors="replace"))]
        return [*last, *self._reader.finish()]
