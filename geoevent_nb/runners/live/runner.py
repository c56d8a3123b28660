"""LiveRunner: a service on live sources, in the background."""

from __future__ import annotations

import atexit
import inspect
import math
import os
import threading
import time
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from ...io.arcgis.layer import Layer, waits_in_place
from ...io.polls import Polls
from ...io.recorded.growth import combined, has_changed, unmixed
from ...io.recorded.problems import Problem, in_words, problem_table
from ...io.recorded.recorder import LiveStep, Recorder
from ...io.recording import Recording
from ...io.sources.base import Source
from ...io.sources.messages import Messages
from ...io.sources.polling import PollLayer
from ...model.clock import SECOND, Duration, duration
from ...model.errors import InputError, UnknownNameError, did_you_mean, listed, listener
from ...model.labels import PLAIN_NAME
from ...model.options import flag, one_of, whole_number
from ...model.rehearsal import Rehearsal
from ...service.chain import graph_of
from ...service.engine import gathered
from ...service.summary import summarise
from .activity import Activity
from .inbox import Inbox
from .needs import ServiceNeeds
from .play import Play
from .receiver import Receiver
from .reruns import CallSite, Identity
from .sampling import SampleWait
from .snapshot import Snapshot
from .steps import StepMaker
from .worker import Worker

_BATCH_EVERY = 0.1  # Seconds.
_BATCH_SIZES = 100, 1000, 20_000  # Records: the least, the first and the most. In between, a second's work.
_OVERTIME = 3.0  # Seconds that a stop spends on the queue, if a source was still sending.
_running: dict[LiveRunner, Identity] = {}
_switching = threading.RLock()


class LiveRunner:
    def __init__(
        self,
        service: Any,
        *sources: Any,
        record: str | os.PathLike[str] | None = None,
        on_output: Callable[[str, pd.DataFrame], object] | None = None,
        max_queue: int = 100_000,
        when_full: Literal["wait", "drop"] = "wait",
        edit_layers: bool | None = None,
    ) -> None:
        graph = graph_of(service)
        self._sources = _sources(sources)
        needs = ServiceNeeds(graph.fresh())
        _introduce(self._sources, needs)
        names = [source.names() for source in self._sources]
        known = [name for own in names for name in own or ()]
        if None not in names:
            graph.check_names(known)
        _check_callback(on_output)
        drops = one_of(when_full, ("wait", "drop"), "when_full") == "drop"
        if drops and any(isinstance(source, Play) for source in self._sources):
            raise InputError('A Play can always wait. Leave when_full="drop" out.')
        self._inbox = Inbox(whole_number(max_queue, "max_queue"), drops)
        self._activity = Activity(list(graph.outputs))
        recorder = None if record is None else Recorder(record, known)
        plays = any(source.keeps_time for source in self._sources)
        edits = not plays if edit_layers is None else flag(edit_layers, "edit_layers")
        self._spared: set[str] = set()
        self._rehearsal = (
            None if edits else Rehearsal(on_withheld=self._note_spared if edit_layers is None else None)
        )
        self._worker = self._rehearsed(Worker, graph, self._activity, recorder, on_output, self._report)
        self._maker, self._sample = StepMaker(self._sources, needs, self._report), SampleWait(self._sources)
        self._error: InputError | None = None  # That which stopped the run for good.
        self._receivers = [
            Receiver(number, source, self._inbox, self._report) for number, source in enumerate(self._sources)
        ]
        self._call_site, self._description = (
            CallSite.here(),
            repr((service, [each.address() for each in self._sources])),
        )
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._batch_size = _BATCH_SIZES[1]

    @property
    def running(self) -> bool:
        """Whether it has been started, and has not yet finished stopping."""
        return self in _running

    def start(self) -> Self:
        """Begin, or go on after a stop with the caches as they were. It does nothing if the run is going.

        It first stops any run that used the same port, source or recording, or came from an earlier execution
        of the same cell. Outside a notebook, that is the same line with the same service and sources.

        Returns
        -------
        Live
            The run itself.
        """
        if self._thread is threading.current_thread():
            return self
        self._raise_error()
        with _switching:
            if self.running and not self._stopping.is_set():
                return self
            recorder = self._worker.recorder
            if recorder is not None:
                recorder.check()
            for earlier, its_identity in list(_running.items()):
                if earlier is self or self._identity().replaces(its_identity):
                    earlier.halt()
            self._join()
            self._open(recorder)
            self._stopping.clear()
            for receiver in self._receivers:
                receiver.start()
            self._thread = threading.Thread(
                target=self._rehearsed, args=[self._run], name="geoevent_nb Live", daemon=True
            )
            _running[self] = self._identity()
            self._thread.start()
        return self

    def stop(self) -> None:
        """Finish what has been sent already, and close the sources. The caches stay, as they do on the server.

        A source that is still sending after 2 seconds is cut off, and the queue then gets about 3 seconds more.
        `counts` has "cut off" and what is still "queued", and the recording is not `complete`.
        If the first records had two readings, it raises the error that names both.
        """
        self.halt()
        self._raise_error()

    def halt(self) -> None:
        """`stop`, for those who have no use for this run's error."""
        for receiver in self._receivers:
            receiver.ask_to_stop()
        self._stopping.set()
        self._join()

    def wait(self, timeout: Duration | None = None) -> bool:
        """Block until the sources have run out and all is handled, or the run stops.

        If the first records have two readings, that stops the run, and this raises the error that names both.

        Parameters
        ----------
        timeout : seconds, or text with a unit, optional
            By default there is none. Only `Messages` and `Play` run out.

        Returns
        -------
        bool
            False if time ran out first.
        """
        deadline = (
            None if timeout is None else time.monotonic() + duration(timeout, "timeout", zero=True) / SECOND
        )
        while self.running and not self._is_done():
            if deadline is not None and time.monotonic() >= deadline:
                return False
            time.sleep(0.01)
        if self._error is not None:
            self.stop()
        return True

    @property
    def counts(self) -> dict[str, int]:
        """Events received and sent, the queue's length, what a full queue cost, and each kind of problem."""
        inbox, problems = self._inbox, dict(self._activity.problem_counts)
        return {
            "received": sum(self._maker.received),
            "sent": sum(latest.total for latest in self._activity.outputs.values()),
            "polls": sum(self._maker.polls),
            "queued": inbox.records + self._sample.records if self.running else self._unhandled(),
            "waits": inbox.waits,
            "malformed": 0,
            **problems,
            "dropped": inbox.dropped,
        }

    @property
    def status(self) -> pd.DataFrame:
        """A row for each source, with its state, and its numbers of events and of polls.

        The state is "connecting", "listening" (TCP with no sender), "connected", "retrying in 4 s", "finished",
        "failed" or "stopped".
        """
        columns = {
            "state": [receiver.state for receiver in self._receivers],
            "events": self._maker.received,
            "polls": self._maker.polls,
        }
        return pd.DataFrame(columns, index=pd.Index(list(map(repr, self._sources)), name="source"))

    @property
    def problems(self) -> pd.DataFrame:
        """The last 1,000: malformed records with their text, lost connections, failed polls and errors."""
        return problem_table(self._activity.problems)

    def recent(self, output: str | None = None) -> pd.DataFrame:
        """An output's last 1,000 rows. To keep more, use `on_output` or `record`.

        Parameters
        ----------
        output : str, optional
            The output's name, if the service has several.

        Returns
        -------
        DataFrame
            A feed, with each field in the widest type that it has had.
        """
        outputs = self._activity.outputs
        if output is None and len(outputs) == 1:
            (output,) = outputs
        if output is None or output not in outputs:
            raise UnknownNameError(
                f"Choose one of the outputs {listed(outputs)}.{did_you_mean(output, outputs)}"
            )
        with self._worker.lock:
            batch = gathered(output, outputs[output].batches, combined)
            is_mixed = has_changed(self._activity.definitions)
            return self._worker.engine.frame(output, unmixed(batch) if batch and is_mixed else batch)

    def summary(self) -> pd.DataFrame:
        """Each node's counts, as `Run.summary` gives them.

        Returns
        -------
        DataFrame
            A row for each node.
        """
        with self._worker.lock:
            return summarise(self._worker.engine.graph)

    def cache(self, name: str) -> pd.DataFrame:
        """A node's cache now.

        Parameters
        ----------
        name : str
            The node's name, as in `summary`.

        Returns
        -------
        DataFrame
            A copy, with a row for each entry.
        """
        with self._worker.lock:
            return self._worker.engine.graph.node(name).cache_frame()

    def snapshot(self) -> Snapshot:
        """All that a view shows of the run, at one moment."""
        activity, engine = self._activity, self._worker.engine
        with self._worker.lock:
            return Snapshot(
                engine.graph,
                engine.context.clock,
                activity.events.batches,
                np.array(activity.sent, np.int64),
                {name: latest.batches for name, latest in activity.outputs.items()},
                {name: latest.total for name, latest in activity.outputs.items()},
                [(repr(receiver.source), receiver.state) for receiver in self._receivers],
                activity.problems,
            )

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, kind: object, *_: object) -> None:
        self.halt()
        if kind is None:
            self._raise_error()

    def __repr__(self) -> str:
        counts = ", ".join(
            f"{count:,} {name}" for name, count in self.counts.items() if count or name == "received"
        )
        return f"<Live, {'running' if self.running else 'stopped'}: {counts}>"

    def _refresh(self) -> None:
        """Called in the run's thread, after each batch and once it has stopped."""

    def _raise_error(self) -> None:
        if self._error is not None:
            raise self._error

    def _rehearsed(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Do the work, in such a way that it edits no real layer if this run must not."""
        return self._rehearsal.run(work, *arguments) if self._rehearsal else work(*arguments)

    def _note_spared(self, url: str) -> None:
        if url not in self._spared:
            self._spared.add(url)
            words = f"Played events do not edit the layer {url}. To let them, give Live edit_layers=True."
            self._report("service", "layer not edited", words)

    def _identity(self) -> Identity:
        recorder = self._worker.recorder
        resources = [resource for source in self._sources for resource in source.resources()]
        return Identity(
            self._call_site,
            self._description,
            frozenset([*resources, *([recorder.path] if recorder else [])]),
        )

    def _open(self, recorder: Recorder | None) -> None:
        try:
            for source in self._sources:
                source.open()
            if recorder is not None and (earlier := recorder.open()) is not None:
                self._report(recorder.path.name, "warning", f"The earlier recording is now {earlier.name}.")
        except BaseException:
            for source in self._sources:
                source.close()
            raise

    def _join(self) -> None:
        if self._thread is not None and self._thread is not threading.current_thread():
            self._thread.join()

    def _run(self) -> None:
        listener.set(lambda message: self._report("service", "warning", message))
        waits_in_place.set(False)
        try:
            while not self._stopping.wait(0 if self._inbox.records >= self._batch_size else _BATCH_EVERY):
                self._handle_arrivals()
                self._refresh()
        except Exception as error:
            self._report("service", "stopped", in_words(error))
        finally:
            try:
                self._wind_up()
            finally:
                del _running[self]
                self._refresh()

    def _wind_up(self) -> None:
        self._stopping.set()
        for receiver in self._receivers:
            receiver.ask_to_stop()
        cut_off = [receiver.source for receiver in self._receivers if not receiver.drain()]
        for source in self._sources:
            source.close()
        for source in cut_off:
            rest = "waits for the next start" if source.ends else "was not received"
            self._report(repr(source), "cut off", f"It was still sending at the stop. The rest {rest}.")
        deadline = time.monotonic() + (_OVERTIME if cut_off else math.inf)
        try:
            while (
                (len(self._inbox) or len(self._sample))
                and not self._worker.pending
                and time.monotonic() < deadline
            ):
                self._handle_arrivals()
        finally:
            if left := self._unhandled():
                self._report(
                    "service", "unfinished", f"{left:,} records are still queued, for the next start."
                )
            self._worker.close(is_complete=not (cut_off or left))

    def _unhandled(self) -> int:
        return (
            self._inbox.records + self._sample.records + sum(step.size for step in list(self._worker.pending))
        )

    def _handle_arrivals(self) -> None:
        worker, began = self._worker, time.monotonic()
        # Before the take, so that a source that has ended has nothing more in the queue than this batch's size.
        ended = [self._stopping.is_set() or receiver.is_finished for receiver in self._receivers]
        taken, now = self._inbox.take(self._batch_size)
        arrivals = self._sample.release(taken, now, ended)
        worker.pending.extend(self._maker.steps(arrivals))
        if not (self._maker.keeps_time or len(self._sample)):
            worker.pending.append(LiveStep((), now))
        self._stop_if_ambiguous()
        worker.work(self._stopping)
        worker.save_problems()
        self._inbox.is_busy = False
        # A slow service gets small batches, so that its map moves and a stop is noticed.
        size, seconds = sum(arrival.size for arrival in arrivals), time.monotonic() - began
        if size >= self._batch_size or seconds > 1:
            least, _, most = _BATCH_SIZES
            self._batch_size = max(least, min(int(size / max(seconds, 0.01)), most))

    def _stop_if_ambiguous(self) -> None:
        for source in self._sources:
            if self._error is None and source.decoder.ambiguity is not None:
                self._error = InputError(f"{source!r}: {source.scrubbed(str(source.decoder.ambiguity))}")
                self._report(repr(source), "stopped", str(self._error))
                self._stopping.set()

    def _is_done(self) -> bool:
        has_run_out = all(receiver.is_finished for receiver in self._receivers)
        return has_run_out and not (
            len(self._inbox) or self._inbox.is_busy or len(self._sample) or self._worker.pending
        )

    def _report(self, where: str, kind: str, message: str, record: str | None = None) -> None:
        self._activity.report(Problem(self._inbox.now(), where, kind, message, record))


def _sources(given: tuple[Any, ...]) -> list[Source]:
    if not given:
        raise InputError("Give at least one source after the service, such as ge.sources.TCP(5565).")

    def is_recorded(each: Any) -> bool:
        return isinstance(each, pd.DataFrame | Recording | Polls)

    def source(each: Any) -> Source:
        if isinstance(each, Source):
            return each
        return (
            Play(each)
            if is_recorded(each)
            else PollLayer(each)
            if isinstance(each, Layer)
            else Messages(each)
        )

    is_named = len(given) == 1 and isinstance(given[0], dict) and all(map(is_recorded, given[0].values()))
    sources: list[Source] = (
        [Play(*given)] if is_named or all(map(is_recorded, given)) else list(map(source, given))
    )
    for polled in (each for each in sources if each.polls):
        names = [each.decoder.feed_name for each in sources if not each.keeps_time]
        if names.count(polled.decoder.feed_name) > 1:
            raise InputError(
                f"Two sources are named {polled.decoder.feed_name!r}, so one's poll would orphan the other's "
                "tracks. Give each its own name."
            )
    if len(set(map(id, sources))) < len(sources):
        raise InputError("A source is given twice.")
    return sources


def _introduce(sources: list[Source], needs: ServiceNeeds) -> None:
    """Tell each source what the service needs. The only one with no name gets the name that an input waits for."""
    unnamed = [source for source in sources if source.decoder.name is None and not source.keeps_time]
    taken = [name for source in sources if source not in unnamed for name in source.names() or ()]
    for source in sources:
        source.decoder.serve(
            needs.fallback_name(taken) if unnamed == [source] else PLAIN_NAME, needs.computed_fields()
        )


def _check_callback(on_output: Any) -> None:
    try:
        if on_output is not None:
            inspect.signature(on_output).bind("output", None)
    except TypeError:
        raise InputError(
            "on_output must be a function of an output's name and a frame of its new rows."
        ) from None
    except ValueError:  # A built-in, such as print, may not say what it takes.
        pass


@atexit.register
def _stop_all() -> None:
    for live in list(_running):
        live.halt()
