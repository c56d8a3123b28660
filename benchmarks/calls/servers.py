"""The rows that need a server. Each starts one on this computer, whose time counts for both sides."""

import json
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode
from urllib.request import urlopen

import pandas as pd
from websockets.sync.client import connect
from websockets.sync.server import serve

import geoevent_nb as ge
from tests.fake_arcgis import FakeArcGIS

from .by_hand import located

_FIELDS = {"id": "String", "time": "String", "lon": "Double", "lat": "Double", "speed": "Double"}


def received(source, events):
    """Run a source until it has given so many events."""
    deadline = time.monotonic() + 300
    with ge.Live(ge.NoOperation(), source) as live:
        while live.counts["received"] < events:
            if time.monotonic() > deadline:
                raise TimeoutError(f"{source} gave only {live.counts}.")
            time.sleep(0.02)


@contextmanager
def _serving(server):
    with server:
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        try:
            yield f"127.0.0.1:{server.socket.getsockname()[1]}"
        finally:
            server.shutdown()
            thread.join()


class _Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def with_a_file(work, g):
    with _serving(ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=g.folder))) as address:
        work(f"http://{address}/feed.csv", len(g.table))


def with_a_stream(work, g):
    def send(connection):
        for line in (g.folder / "feed.ndjson").read_text("utf-8").splitlines():
            connection.send(line)
        list(connection)  # Until the client closes.

    with _serving(serve(send, "127.0.0.1", 0)) as address:
        work(f"ws://{address}", len(g.table))


def with_a_layer(work, g):
    """It has a tenth of the rows."""
    with FakeArcGIS(_FIELDS, g.records[::10]) as server:
        work(server.url, len(g.records[::10]))


def paged(url, events):
    rows = []
    while len(rows) < events:
        query = urlencode({"where": "1=1", "outFields": "*", "resultOffset": len(rows), "f": "json"})
        with urlopen(f"{url}/query", query.encode()) as answer:
            rows += [feature["attributes"] for feature in json.load(answer)["features"]]
    return pd.DataFrame(rows)


def listened(url, events):
    with connect(url) as connection:
        return located(pd.DataFrame([json.loads(connection.recv()) for _ in range(events)]))


ROWS = {
    "FeatureLayer": (
        partial(with_a_layer, lambda url, events: ge.FeatureLayer(url).query()),
        partial(with_a_layer, paged),
        "`urlopen`, page by page",
    ),
    "PollLayer": (
        partial(
            with_a_layer, lambda url, events: received(ge.sources.PollLayer(ge.FeatureLayer(url)), events)
        ),
        partial(with_a_layer, lambda url, events: located(paged(url, events))),
        "the same, with times and points",
    ),
    "PollURL": (
        partial(with_a_file, lambda url, events: received(ge.sources.PollURL(url), events)),
        partial(with_a_file, lambda url, events: located(pd.read_csv(url))),
        "`read_csv`",
    ),
    "WebSocket": (
        partial(with_a_stream, lambda url, events: received(ge.sources.WebSocket(url), events)),
        partial(with_a_stream, listened),
        "`websockets` and `json`",
    ),
}
