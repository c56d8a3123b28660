"""The only module that speaks to Dask."""

from __future__ import annotations

import logging
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from ...model.errors import GeoEventError, InputError
from ..progress import ProgressBar

_BUCKETS_PER_THREAD = 3  # Several, so that a large one does not leave the other workers idle.
_MOST_BUCKETS = 4096


@contextmanager
def connected(client: Any) -> Iterator[Workers]:
    try:
        import distributed
    except ImportError:
        raise GeoEventError('replay_on_cluster needs Dask. Install the extra "cluster".') from None
    if client is None:
        settings = {
            "threads_per_worker": 1,
            "dashboard_address": "127.0.0.1:0",
            "silence_logs": logging.CRITICAL,
        }
        with (
            distributed.LocalCluster(host="127.0.0.1", **settings) as cluster,
            distributed.Client(cluster, set_as_default=False) as own,
        ):
            yield Workers(own)
    elif isinstance(client, distributed.Client):
        yield Workers(client)
    else:
        raise InputError(
            f"client must be a distributed.Client, or None for a local cluster, not a {type(client).__name__}."
        )


class Workers:
    def __init__(self, client: Any) -> None:
        self._client = client
        self.buckets = min(_BUCKETS_PER_THREAD * max(2, sum(client.nthreads().values())), _MOST_BUCKETS)

    def share(self, value: Any) -> Any:
        """Send a value once for many tasks. As a task's result it can be made again if its worker dies."""
        return self._client.submit(_Shared, _packed(value), pure=False)

    def map(
        self,
        function: Callable[..., Any],
        calls: Sequence[tuple[Any, ...]],
        *shared: Any,
        until: Callable[[Any], Any] = lambda result: False,
    ) -> list[Any]:
        """Each call's result, in order. Once one meets `until`, the rest are cancelled and it alone is given."""
        from distributed import KilledWorker, as_completed

        packed = [_packed(arguments) for arguments in calls]
        # Dask's dashboard shows the keys.
        keys = [f"{function.__name__.strip('_')}-{uuid.uuid4().hex}" for _ in calls]
        futures = [
            self._client.submit(_call, function, arguments, *shared, key=key)
            for arguments, key in zip(packed, keys, strict=True)
        ]
        results, bar = {}, ProgressBar(len(futures), "tasks")
        try:
            for future, result in as_completed(futures, with_results=True, loop=self._client.loop):
                if future.cancelled():
                    raise GeoEventError(
                        "The cluster cancelled a task, so the run is incomplete. Run it again."
                    )
                if until(result):
                    return [result]
                results[future.key] = result
                bar.advance()
        except KilledWorker as error:
            raise GeoEventError(
                "Workers kept dying on one task. Give them more memory, or lower batch_size."
            ) from error
        finally:
            bar.close()
            self._client.cancel(futures)
        return [results[future.key] for future in futures]


class _Shared(threading.local):
    """A value that each thread unpacks once, so that an index that one task builds on its fences serves the next."""

    def __init__(self, packed: bytes) -> None:
        self._packed = packed

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shared, (self._packed,)

    @cached_property
    def value(self) -> Any:
        import cloudpickle

        return cloudpickle.loads(self._packed)


def _packed(value: Any) -> bytes:
    # As bytes, Dask does not search the arguments for tasks, and each call gets a copy of its own.
    import cloudpickle

    try:
        return cloudpickle.dumps(value)
    except TypeError as error:
        raise InputError(
            f"The service cannot be sent to workers: {error}. Open such things in handle, not __init__."
        ) from None


def _call(function: Callable[..., Any], arguments: bytes, *shared: _Shared) -> Any:
    import cloudpickle

    return function(*(each.value for each in shared), *cloudpickle.loads(arguments))
