import queue
import socket
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import pandas as pd

import geoevent_nb as ge


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.01)


def our_threads():
    return sorted(thread.name for thread in threading.enumerate() if thread.name.startswith("geoevent_nb"))


class Mailbox:
    """An endless iterable that a test fills, as a broker's client would."""

    def __init__(self):
        self._queue = queue.Queue()
        self.put = self._queue.put

    def __iter__(self):
        while True:
            try:
                yield self._queue.get(timeout=0.02)
            except queue.Empty:
                yield None


class Collected(dict):
    def __call__(self, name, frame):
        self.setdefault(name, []).append(frame)

    def assert_equals(self, run):
        """A type may widen during a live run, and a replay has the widest from the start."""
        for name in run:
            frames = [frame.astype(run[name].dtypes) for frame in self.get(name, [run[name][:0]])]
            pd.testing.assert_frame_equal(pd.concat(frames, ignore_index=True), run[name])


@contextmanager
def answering(answers):
    """An HTTP server that gives each answer once, and then only HTTP 503. An answer is text, bytes or a status."""
    left = list(answers)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = left.pop(0) if left else 503
            body = answer.removesuffix("…").encode() if isinstance(answer, str) else answer
            body = b"" if isinstance(answer, int) else body
            self.send_response(answer if isinstance(answer, int) else 200)
            self.send_header("Content-Length", str(len(body) + 99 * str(answer).endswith("…")))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/feed"
        finally:
            server.shutdown()


def sent(source, data):
    """Connect to a TCP source, send and close."""
    with socket.create_connection(("127.0.0.1", source.port)) as sender:
        sender.sendall(data)


def in_batches(service, batches, record=None, sample_wait=0, on_output=None, **options):
    """A run that has finished, in which each list of messages was a batch of its own.

    With no `sample_wait`, they are as if seconds apart.
    """

    def messages():
        for batch in batches:
            until(lambda: not len(live._inbox) and not live._inbox.is_busy)
            yield "\n".join(batch) if isinstance(batch[0], str) else batch

    live = ge.Live(service, ge.sources.Messages(messages(), **options), record=record, on_output=on_output)
    quick = mock.patch("geoevent_nb.runners.live.runner._BATCH_EVERY", 0.002)
    with quick, mock.patch("geoevent_nb.runners.live.sampling.SAMPLE_WAIT", sample_wait * 10**9), live:
        assert live.wait(30)
    return live


def finished(service, *sources, **options):
    with ge.Live(service, *sources, **options) as live:
        assert live.wait(30)
    return live
