"""Receiver: the thread that empties one source into the inbox, and reconnects it."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from contextlib import closing

from ...io.arcgis.layer import LayerError, waits_in_place
from ...io.recorded.problems import in_words
from ...io.sources.base import QUIET, WAKE_EVERY, Delivery, Source
from ...io.sources.polling import Refused
from .inbox import Inbox

FIRST_WAIT, LONGEST_WAIT = 0.25, 30.0  # Seconds between tries, doubled each time.
_GRACE_PERIOD = 2.0  # Seconds. For this long after a stop, a source may hand over what it has.
_CLOSING = 2.0  # Seconds for a connection's closing handshake.
_MOST_IN_TRANSIT = 1_000_000  # Records: more than the buffers of a connection hold.


class Receiver:
    def __init__(
        self, number: int, source: Source, inbox: Inbox, report: Callable[[str, str, str], None]
    ) -> None:
        self.source, self.state, self.is_finished = source, "stopped", False
        self._number, self._inbox, self._report = number, inbox, report
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._wait = FIRST_WAIT
        self._deadline, self._allowance = math.inf, 0  # How long, and how many records, a stop still takes.
        self._heard_at, self._is_cut_off = -math.inf, False

    def start(self) -> None:
        """A thread that is still inside a blocking call carries on, so there is never a second."""
        with self._lock:
            self._stopping.clear()
            self._is_cut_off = False
            if self._thread is None and not self.is_finished:
                self.state = self.source.first_state
                self._thread = threading.Thread(
                    target=self._run, name=f"geoevent_nb {self.source!r}", daemon=True
                )
                self._thread.start()

    def ask_to_stop(self) -> None:
        with self._lock:
            if not self._stopping.is_set():
                self._deadline = time.monotonic() + _GRACE_PERIOD
                # What an iterable has not yielded stays in it. What a socket has not given is lost.
                self._allowance = self._inbox.limit if self.source.ends else _MOST_IN_TRANSIT
                self._stopping.set()

    def drain(self) -> bool:
        """Wait out a stop. False if the source was still sending when the grace period ended."""
        thread = self._thread
        while thread is not None and thread.is_alive():
            if time.monotonic() > self._deadline + QUIET and not self.source.is_reading_ahead:
                break
            thread.join(WAKE_EVERY)
        may_be_reading = self.state == "connected" and not (self.source.ends or self.source.polls)
        if thread is not None and (self._is_cut_off or may_be_reading):
            thread.join(_CLOSING)
            self._is_cut_off |= may_be_reading and thread.is_alive()
        is_between_messages = self._thread is not None and self._heard_at > self._deadline - _GRACE_PERIOD / 2
        return not (self._is_cut_off or is_between_messages)

    def _run(self) -> None:
        waits_in_place.set(False)
        while True:
            try:
                self._receive()  # Even if a stop has come already, since so may a sender.
            except Exception as error:
                self._failed(error)
            with self._lock:
                if self._stopping.is_set() or self.is_finished:
                    self.state = self.state if self.is_finished else "stopped"
                    self._thread = None
                    return

    def _receive(self) -> None:
        with closing(self.source.deliveries(self._stopping)) as deliveries:  # type: ignore[type-var]
            for delivery in deliveries:
                self._queue(delivery)
                if delivery.state == "finished":
                    self.is_finished = True
                elif delivery.sender_has_closed:
                    self._deadline = time.monotonic() + _GRACE_PERIOD
                elif self._stopping.is_set() and delivery.size and not delivery.is_poll:
                    self._heard_at, self._allowance = time.monotonic(), self._allowance - delivery.size
                    if self._heard_at > self._deadline or self._allowance < 0:
                        self._is_cut_off = True
                        return

    def _queue(self, delivery: Delivery) -> None:
        self.state = delivery.state
        if delivery.size:  # A server that accepts and then hangs up is still failing.
            self._wait = FIRST_WAIT
        is_news = delivery.records or delivery.polled or delivery.clock is not None
        if is_news and not self._inbox.put(self._number, delivery, self._stopping):
            self._report(
                repr(self.source), "dropped", f"The queue was full, so {delivery.size:,} were dropped."
            )
            if delivery.on_settled is not None:
                delivery.on_settled([])

    def _failed(self, error: Exception) -> None:
        words = self.source.scrubbed(in_words(error))
        if self.source.ends:  # An iterator that has raised cannot be asked again.
            self.state, self.is_finished = "failed", True
            self._report(repr(self.source), "source failed", words)
        elif not self._stopping.is_set():
            wait = max(self._wait, error.retry_after if isinstance(error, LayerError | Refused) else 0)
            self.state = f"retrying in {wait:g} s"
            self._report(repr(self.source), "connection", words)
            self._stopping.wait(wait)
            self._wait = min(2 * self._wait, LONGEST_WAIT)
