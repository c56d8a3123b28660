"""Fifty real polls of a fire feed: 560 records, 18 orphans, and 12 fires at the end."""

import json
from pathlib import Path

import pytest

import geoevent_nb as ge

POLLED = Path(__file__).resolve().parents[3] / "shared" / "files" / "polled"


@pytest.fixture(scope="module")
def polls():
    return ge.read_polls(POLLED, "Fires")


def still_burning():
    last = json.loads(max(POLLED.iterdir()).read_text(encoding="utf-8"))
    return sorted(feature["properties"]["guid"] for feature in last["features"])


def test_the_files_open_with_no_options(polls):
    assert (len(polls), len(polls.feed)) == (50, 560)
    assert ge.definition_of(polls.feed).tags["TRACK_ID"] == "guid"


def test_orphans_are_deleted_at_once(polls):
    chain = ge.OrphanDetector() | ge.UpdateFeature(delete_where="to_delete = 1")
    run = ge.replay(chain, polls)
    assert run.output.to_delete.sum() == 18
    assert len(run.cache("OrphanDetector")) == 12
    assert sorted(run.cache("UpdateFeature").guid) == still_burning()
    ge.check_processor(chain, polls)


def test_flag_then_poll_and_delete(polls):
    table = ge.FeatureTable()
    chain = ge.OrphanDetector() | ge.UpdateFeature(layer=table)
    deleted = 0
    for time, poll in polls.items():
        chain.process_batch(poll)
        chain.end_poll(time)
        gone = ge.poll_features(table, "to_delete = 1", delete=True)
        assert gone.title.notna().all()
        deleted += len(gone)
    assert deleted == 18
    assert sorted(table.query().guid) == still_burning()
