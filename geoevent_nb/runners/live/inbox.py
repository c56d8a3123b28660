"""Inbox: the bounded queue between the sources' threads and the service's."""

from __future__ import annotations

import threading
import time
from collections import deque
from typing import NamedTuple

from ...io.sources.base import WAKE_EVERY, Delivery


class Arrival(NamedTuple):
    source: int
    delivery: Delivery
    clock: int
    size: int


class Inbox:
    def __init__(self, limit: int, drops: bool) -> None:
        self.limit, self._drops = limit, drops
        self._arrivals: deque[Arrival] = deque()
        self._changed = threading.Condition()
        self._stamp = 0
        self.records = self.dropped = self.waits = 0
        self.is_busy = False  # Whether what was last taken is still being handled.

    def __len__(self) -> int:
        return len(self._arrivals)

    def put(self, source: int, delivery: Delivery, stopping: threading.Event) -> bool:
        """False if it was dropped. It goes in over the limit if the queue is empty, or during a stop."""
        size = delivery.size

        def is_full() -> bool:
            held = max(self.records, len(self._arrivals))
            return held > 0 and held + max(size, 1) > self.limit and not stopping.is_set()

        with self._changed:
            if is_full() and (
                size or not self._drops
            ):  # With no records, it only says that a sender has gone.
                if self._drops:
                    self.dropped += size
                    return False
                self.waits += 1
                while is_full():
                    self._changed.wait(WAKE_EVERY)
            self._arrivals.append(Arrival(source, delivery, self.now(), size))
            self.records += size
            return True

    def take(self, records: int) -> tuple[list[Arrival], int]:
        """The oldest arrivals, up to about so many records, and a time that no later one will be stamped before."""
        with self._changed:
            taken, size = [], 0
            while self._arrivals and size < records:
                taken.append(self._arrivals.popleft())
                size += taken[-1].size
            self.is_busy = bool(taken)
            self.records -= size
            self._changed.notify_all()
            return taken, taken[-1].clock if self._arrivals else self.now()

    def now(self) -> int:
        """The wall clock, held if it is set back. To the microsecond, which every file format keeps."""
        with self._changed:
            self._stamp = max(self._stamp, time.time_ns() // 1000 * 1000)
            return self._stamp
