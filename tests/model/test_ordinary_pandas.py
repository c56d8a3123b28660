"""A feed that went through pandas gives the right answer or a clear error, never another answer."""

import pandas as pd
import pytest

import geoevent_nb as ge
from tests.builders import values
from tests.conformance import assert_same_frame

EXITS = [None] * 5 + ["Hippo", None, "Campus"]


@pytest.fixture
def campus():
    return ge.datasets.campus()


@pytest.fixture
def tagger():
    return ge.GeoTagger(ge.datasets.campus_fences(), "exit")


@pytest.mark.parametrize(
    "change",
    [
        lambda feed: feed.merge(pd.DataFrame({"id": ["T1"], "driver": ["D"]}), on="id"),
        lambda feed: feed.rename(columns={"lon": "longitude"}),
        lambda feed: feed.sort_values("lon", ascending=False).sort_values("received_time"),
        lambda feed: pd.concat([feed.iloc[:3], feed.iloc[3:]]),
        lambda feed: feed[["geometry", "received_time", "id"]],
        lambda feed: feed.set_index("time", drop=False),
        lambda feed: feed.to_crs(3857),
        lambda feed: feed.astype({"id": "category"}),
        lambda feed: feed.assign(
            received_time=feed["received_time"].dt.tz_convert("Asia/Tokyo").dt.as_unit("s")
        ),
        lambda feed: pd.DataFrame(feed.drop(columns=["geometry", "received_time"]).to_dict("list")),
    ],
)
def test_the_right_answer(campus, tagger, change):
    result = ge.replay(tagger, change(campus)).output
    assert values(result["geotags"]) == EXITS
    assert result["received_time"].tolist() == campus["received_time"].tolist()
    assert result.index.equals(pd.RangeIndex(8))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda feed: feed.rename(columns={"id": "truck"}),
            r"TRACK_ID tag on 'id'.*as_feed\(frame, track_id=",
        ),
        (lambda feed: feed.drop(columns="geometry"), r"GEOMETRY tag on 'geometry'.*as_feed"),
        (lambda feed: feed[["id", "geometry"]], r"lost its clock.*as_feed"),
        (lambda feed: feed.sort_values("lon", ascending=False), r"backwards at position 1.*sort_values"),
        (lambda feed: pd.concat([feed, feed]), r"backwards at position 8"),
        (
            lambda feed: pd.concat([feed, feed]).merge(pd.DataFrame({"id": ["T1"]})),
            r"backwards at position 8",
        ),
        (lambda feed: pd.concat([feed, feed[["id"]]], axis=1), r"column.* named 'id'"),
        (lambda feed: feed.reindex(range(9)), r"empty in 1 rows"),
    ],
)
def test_a_clear_error(campus, tagger, change, message):
    with pytest.raises(ValueError, match=message):
        ge.replay(tagger, change(campus))


def test_a_merged_frame_carries_on_the_only_definition_seen(campus, tagger):
    tagger.process_batch(campus.iloc[:5])
    rest = tagger.process_batch(campus.iloc[5:].merge(pd.DataFrame({"id": ["T1"], "driver": ["D"]})))
    assert values(rest["geotags"]) == EXITS[5:]
    assert ge.definition_of(rest).name == ge.definition_of(campus).name


@pytest.mark.parametrize("dropped", [[], ["received_time"], ["received_time", "geometry"]])
@pytest.mark.parametrize("as_text", [False, True])
def test_plain_dicts_agree_with_a_plain_frame(campus, tagger, dropped, as_text):
    rows = campus.drop(columns=dropped).to_dict("records")
    rows = [row | {"time": row["time"].isoformat()} if as_text else row for row in rows]
    singly = ge.to_feed([sent for row in rows for sent in tagger.process(row)])
    tagger.reset()
    assert values(singly["geotags"]) == EXITS
    assert_same_frame(singly, tagger.process_batch(pd.DataFrame(rows)))


def test_a_late_plain_row_holds_the_clock_with_a_warning():
    rows = [{"id": "a", "time": f"2024-05-01T08:00:{second}Z"} for second in (30, 10, 40)]
    for send in (
        lambda node: ge.to_feed([e for row in rows for e in node.process(row)]),
        lambda node: node.process_batch(pd.DataFrame(rows)),
    ):
        with pytest.warns(ge.GeoEventWarning, match="came late"):
            result = send(ge.EveryNth(1))
        assert result["time"].dt.second.tolist() == [30, 10, 40]
        assert result["received_time"].dt.second.tolist() == [30, 30, 40]


def test_a_dict_needs_a_time_only_where_a_node_does():
    assert ge.Filter("speed > 5").process({"speed": 7}) == [{"speed": 7}]
    with pytest.raises(ValueError, match="needs the time of each event"):
        ge.EventVolumeController().process({"id": "a"})
