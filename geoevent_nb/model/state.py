"""Where a processor keeps its state, so that a failed call can be undone and a run can be checkpointed.

Stored values must be immutable: numbers, text, tuples, geometries, events, or arrays that are never written to.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import count, repeat
from typing import Any, Generic, Self, TypeAlias, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

# Each entry is a function and its arguments. Calling them from last to first undoes every change.
UndoLog: TypeAlias = list[tuple[Any, ...]]

_ABSENT: Any = object()


class Store:
    """State that logs its changes. The engine finds a processor's stores among its attributes.

    A subclass may be made of other stores: hold them as attributes, and they are found in the same way.
    """

    _log: UndoLog

    def attach(self, log: UndoLog) -> None:
        self._log = log
        for part in vars(self).values():
            if isinstance(part, Store):
                part.attach(log)

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(
            {name: part.copy() if isinstance(part, Store) else part for name, part in vars(self).items()}
        )
        return twin

    def on_undo(self, restore: Callable[..., None], *arguments: Any) -> None:
        """Have `restore(*arguments)` called if this call fails."""
        self._log.append((restore, *arguments))


class Cell(Store, Generic[V]):
    """One value."""

    def __init__(self, value: V) -> None:
        self.value = value
        self._log = []

    def set(self, value: V) -> None:
        self._log.append((setattr, self, "value", self.value))
        self.value = value


class _Keyed(Store, Generic[K]):
    _rows: dict[K, Any]

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, key: K) -> bool:
        return key in self._rows

    def copy(self) -> Self:
        twin: Self = super().copy()
        twin._rows = self._rows.copy()
        return twin


class KeyedTable(_Keyed[K], Generic[K, V]):
    """A dict whose order means nothing: sort it wherever order would show."""

    def __init__(self) -> None:
        self._rows: dict[K, V] = {}
        self._log = []

    def get(self, key: K, default: Any = None) -> Any:
        return self._rows.get(key, default)

    def get_many(self, keys: Iterable[K], default: Any = None) -> list[Any]:
        return list(map(self._rows.get, keys, repeat(default)))

    def items(self) -> Iterator[tuple[K, V]]:
        return iter(self._rows.items())

    def __setitem__(self, key: K, value: V) -> None:
        self._log.append((self._restore, (key,), (self._rows.get(key, _ABSENT),)))
        self._rows[key] = value

    def update(self, keys: Sequence[K], values: Iterable[V]) -> None:
        self._log.append((self._restore, keys, self.get_many(keys, _ABSENT)))
        self._rows.update(zip(keys, values, strict=True))

    def pop(self, key: K) -> Any:
        """Remove a key and give its value, or None."""
        if key not in self._rows:
            return None
        self._log.append((self._restore, (key,), (self._rows[key],)))
        return self._rows.pop(key)

    def _restore(self, keys: Sequence[K], values: Sequence[V]) -> None:
        for key, value in zip(keys, values, strict=True):
            if value is _ABSENT:
                self._rows.pop(key, None)
            else:
                self._rows[key] = value


class OrderedTable(_Keyed[K], Generic[K, V]):
    """A dict in the order that its keys were last set, oldest first, for caches that evict."""

    def __init__(self) -> None:
        # Each value has a serial number beside it, from which an undo can rebuild the order.
        self._rows: OrderedDict[K, tuple[int, V]] = OrderedDict()
        self._serial = 0
        self._in_order = True
        self._log = []

    def get(self, key: K, default: Any = None) -> Any:
        row = self._rows.get(key)
        return default if row is None else row[1]

    def get_many(self, keys: Iterable[K], default: Any = None) -> list[Any]:
        return [row[1] for row in map(self._rows.get, keys, repeat((0, default)))]

    def items(self) -> Iterator[tuple[K, V]]:
        return ((key, row[1]) for key, row in self._ordered().items())

    def oldest(self) -> tuple[K, V]:
        key, row = next(iter(self._ordered().items()))
        return key, row[1]

    def __setitem__(self, key: K, value: V) -> None:
        self._log.append((self._restore, (key,), (self._rows.get(key),)))
        self._rows[key] = (self._serial, value)
        self._rows.move_to_end(key)
        self._serial += 1

    def update(self, keys: Sequence[K], values: Iterable[V]) -> None:
        """Set distinct keys, the last of them becoming the newest."""
        self._log.append((self._restore, keys, list(map(self._rows.pop, keys, repeat(None)))))
        self._rows.update(zip(keys, zip(count(self._serial), values), strict=True))
        self._serial += len(keys)

    def pop(self, key: K) -> Any:
        """Remove a key and give its value, or None."""
        if key not in self._rows:
            return None
        self._log.append((self._restore, (key,), (self._rows[key],)))
        return self._rows.pop(key)[1]

    def _ordered(self) -> OrderedDict[K, tuple[int, V]]:
        if not self._in_order:
            self._rows = OrderedDict(sorted(self._rows.items(), key=lambda item: item[1][0]))
            self._in_order = True
        return self._rows

    def _restore(self, keys: Sequence[K], rows: Sequence[tuple[int, V] | None]) -> None:
        self._in_order = False
        for key, row in zip(keys, rows, strict=True):
            if row is None:
                self._rows.pop(key, None)
            else:
                self._rows[key] = row
