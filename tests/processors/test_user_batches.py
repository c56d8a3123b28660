"""A user's batch path, on a DataFrame."""

import pandas as pd
import pytest

import geoevent_nb as ge
from tests.builders import feed
from tests.conformance import assert_same_frame

SHIPS = ge.datasets.harbor().head(60)
TOTALS = ge.Definition("Totals", {"ship": "String", "total": "Double"}, {"TRACK_ID": "ship"})


class Moving(ge.Processor):
    def handle(self, event):
        yield event if event["SOG"] > 0 else ge.Drop("at rest")

    @ge.on_batch
    def frames(self, frame):
        return frame[frame["SOG"] > 0], {"at rest": frame["SOG"] <= 0}


class Numbered(ge.Processor):
    seen = 0

    def handle(self, event):
        self.seen += 1
        yield {"turn": self.seen, **event, "note": "fast" if event["SOG"] > 5 else None}

    @ge.on_batch
    def frames(self, frame):
        frame["turn"] = range(self.seen + 1, self.seen + len(frame) + 1)
        frame.loc[frame["SOG"] > 5, "note"] = "fast"
        self.seen += len(frame)
        return frame.iloc[::-1]


class Twice(ge.Processor):
    def handle(self, event):
        for factor in (1, 2):
            yield ge.Event({"ship": str(event["MMSI"]), "total": event["SOG"] * factor}, TOTALS)

    @ge.on_batch
    def frames(self, frame):
        ship = frame["MMSI"].astype(str)
        return pd.concat(pd.DataFrame({"ship": ship, "total": frame["SOG"] * factor}) for factor in (1, 2))


class PerSecond(ge.Processor):
    count = 0

    def handle(self, event):
        self.count += 1

    @ge.on_batch
    def frames(self, frame):
        self.count += len(frame)
        return frame.head(0)

    @ge.on_clock(every=2)
    def report(self, now):
        yield {"count": self.count}
        self.count = 0


@pytest.mark.parametrize("cls", [Moving, Numbered, Twice, PerSecond])
def test_it_gives_what_handle_gives(cls):
    ge.check_processor(cls() | ge.NoOperation(), SHIPS)
    singly = cls()
    sent = [made for event in ge.events(SHIPS) for made in singly.process(event)]
    assert_same_frame(cls().process_batch(SHIPS), ge.to_feed(sent))


def test_handle_gets_only_the_first_event_that_sends():
    handled = []

    class Watched(Moving):
        def handle(self, event):
            handled.append(event["SOG"])
            yield from super().handle(event)

    assert Watched().process_batch(feed(SOG=[0, 0, 3, 0, 4]))["SOG"].tolist() == [3, 4]
    assert handled == [3]


@pytest.mark.parametrize(
    ("frames", "complaint"),
    [
        (lambda frame: frame[frame["SOG"] > 3], "output 'output' differs"),
        (lambda frame: frame[frame["SOG"] > 0], "summary differs"),
        (lambda frame: frame, "handle sends nothing"),
        (lambda frame: frame[frame["SOG"] > 0].reset_index(drop=True), "keep the index"),
        (lambda frame: frame.set_index("received_time"), "keep the index"),
        (lambda frame: None, "must return a DataFrame"),
        (lambda frame: (frame, {"at rest": [True]}), "mask for 'at rest'"),
    ],
)
def test_a_batch_path_that_does_something_else_is_found_out(frames, complaint):
    class Wrong(Moving):
        @ge.on_batch
        def frames(self, frame):
            return frames(frame)

    with pytest.raises(ge.GeoEventError, match=complaint):
        ge.check_processor(Wrong(), feed(SOG=[0, 3, 0, 4]))


def test_a_failed_frame_leaves_the_state_and_the_feed_as_they_were():
    numbered, ships = Numbered(), SHIPS.copy()
    numbered.process_batch(ships[:5])
    with pytest.raises(KeyError):
        numbered.process_batch(ships[5:].drop(columns="SOG"))
    assert numbered.process_batch(ships[5:7])["turn"].tolist() == [6, 7]
    assert ships.equals(SHIPS)


def test_of_a_long_feed_only_the_first_rows_are_handled_twice(monkeypatch):
    sizes, frames = [], Numbered.frames
    monkeypatch.setattr("geoevent_nb.service.user_node._TRIAL_ROWS", 10)
    monkeypatch.setattr(
        Numbered, "frames", ge.on_batch(lambda self, f: sizes.append(len(f)) or frames(self, f))
    )
    assert ge.replay(Numbered(), SHIPS).output["turn"].tolist() == list(range(1, 61))
    assert sizes == [10, 9, 50]
