import logging
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st

import geoevent_nb as ge
from geoevent_nb.runners.files.partitions import _sortable
from geoevent_nb.runners.files.workers import Workers
from tests.builders import feed
from tests.conformance import feeds
from tests.runners.file_runs import assert_as_replayed, fleet_service, harbor_files, on_cluster
from tests.service.test_graphs import services


@pytest.fixture(scope="module")
def client():
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.CRITICAL,
    }
    with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def harbor(tmp_path_factory):
    return harbor_files(tmp_path_factory.mktemp("harbor"))


@pytest.mark.filterwarnings("ignore:.*have the same fields and share")
@settings(max_examples=settings.default.max_examples // 2)
@given(services(partitionable=True), feeds(("A", "B"), most=16), st.sampled_from([2, 5, 100]))
def test_random_services_give_what_replay_gives(tmp_path_factory, service, frames, rows):
    folder = tmp_path_factory.mktemp("run")
    paths = [folder / f"{number}.parquet" for number in range(len(frames))]
    for frame, path in zip(frames, paths, strict=True):
        ge.write_feed(frame, path)
    named = dict(zip("AB", paths, strict=True))
    result = on_cluster(service, named, out=folder / "out", batch_size=rows)
    assert_as_replayed(result, service, *frames)


@pytest.mark.parametrize("order", ["time", "file"])
def test_ships_in_several_files(harbor, tmp_path, order):
    result = on_cluster(fleet_service(), harbor, out=tmp_path, batch_size=1000, order=order)
    assert_as_replayed(result, fleet_service(), ge.read_feed(harbor, order=order))


def test_every_dtype_survives_the_trip(tmp_path):
    given = feed(
        id=["a", "b"],
        nullable=pd.array([None, 2], "Int32"),
        flag=[True, False],
        kind=pd.Categorical(["b", None]),
        naive=pd.to_datetime(["2024-01-01", None]),
        span=pd.to_timedelta([1, None], unit="s"),
        nested=pd.Series([{"x": [1]}, {"y": None}], dtype=object),
    )
    ge.write_feed(given, tmp_path / "in.parquet")
    result = on_cluster(ge.EveryNth(1), tmp_path / "in.parquet", out=tmp_path)
    assert_as_replayed(result, ge.EveryNth(1), given)


@given(st.lists(st.text(max_size=8), min_size=1, unique=True))
def test_keys_as_integers_sort_as_text(keys):
    assert [keys[at] for at in np.lexsort(_sortable(keys)[::-1])] == sorted(keys)


class Unkeyed(ge.Processor):
    def handle(self, event):
        yield event


def test_a_processor_with_no_key_is_refused(harbor, tmp_path):
    with pytest.raises(ValueError, match=r"Unkeyed declares no key.*partition_key"):
        ge.replay_on_cluster(Unkeyed(), harbor, out=tmp_path)


@pytest.mark.parametrize(("size", "fits"), [(226, False), (227, True)])
def test_a_cache_that_could_evict_is_refused(harbor, tmp_path, size, fits):
    joiner = ge.EventJoiner("A", "MMSI", "B", "MMSI", cache_size=size, clear_after_join=False)
    if fits:
        result = on_cluster(joiner, {"A": harbor, "B": harbor}, out=tmp_path)
        assert_as_replayed(result, joiner, ge.read_feed(harbor, "A"), ge.read_feed(harbor, "B"))
    else:
        with pytest.raises(ValueError, match=r"EventJoiner has cache_size=226.*cache_size=None"):
            on_cluster(joiner, {"A": harbor, "B": harbor}, out=tmp_path)
        assert list(tmp_path.iterdir()) == []


def test_only_an_earlier_output_is_replaced(harbor, tmp_path):
    for n, rows in [(1, 1000), (50, 100_000)]:
        result = on_cluster(ge.EveryNth(n), harbor, out=tmp_path, batch_size=rows)
    assert_as_replayed(result, ge.EveryNth(50), ge.read_feed(harbor))
    (result["output"] / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="something other than an earlier run's output"):
        on_cluster(ge.EveryNth(1), harbor, out=tmp_path)
    with pytest.raises(ValueError, match="cannot have a folder of that name"):
        on_cluster(ge.Service({"../up": ge.Input()}), harbor, out=tmp_path)


class Crash(ge.Processor):
    """Ends its own worker's process part of the way through, once."""

    partition_key = "TRACK_ID"

    def __init__(self, fuse):
        self.fuse, self.seen = str(fuse), {}

    def handle(self, event):
        self.seen[event.track_id] = self.seen.get(event.track_id, 0) + 1
        if self.seen[event.track_id] == 40 and Path(self.fuse).exists():
            Path(self.fuse).unlink(missing_ok=True)
            os._exit(1)
        yield {**event, "number": self.seen[event.track_id]}


@pytest.mark.slow
def test_a_worker_unpacks_the_service_once_for_all_its_tasks(client):
    workers = Workers(client)
    tasks_before = workers.map(lambda seen: seen.append(1) or len(seen) - 1, [()] * 6, workers.share([]))
    assert tasks_before.count(0) <= len(client.nthreads())


@pytest.mark.slow
def test_a_killed_worker_changes_nothing(client, harbor, tmp_path):
    fuse = tmp_path / "fuse"
    fuse.touch()
    service = Crash(fuse) | ge.EventVolumeController("5min")
    before = set(client.nthreads())
    result = ge.replay_on_cluster(service, harbor, out=tmp_path / "out", client=client, batch_size=500)
    assert not fuse.exists()
    assert before - set(client.nthreads())
    assert_as_replayed(result, service, ge.read_feed(harbor))


@pytest.mark.slow
def test_a_failed_run_leaves_the_earlier_output_and_nothing_else(client, harbor, tmp_path):
    result = ge.replay_on_cluster(ge.EveryNth(9), harbor, out=tmp_path, client=client)
    with pytest.raises(ValueError, match=r"Filter: .*Did you mean 'SOG'"):
        ge.replay_on_cluster(ge.EveryNth(2) | ge.Filter("SOGG > 1"), harbor, out=tmp_path, client=client)
    assert [path.name for path in tmp_path.iterdir()] == ["output"]
    assert_as_replayed(result, ge.EveryNth(9), ge.read_feed(harbor))


@pytest.mark.slow
def test_the_default_is_a_local_cluster(harbor, tmp_path):
    result = ge.replay_on_cluster(fleet_service(), harbor, out=tmp_path)
    assert_as_replayed(result, fleet_service(), ge.read_feed(harbor))


def test_a_run_does_not_replace_its_own_input(harbor, tmp_path):
    earlier = on_cluster(ge.EveryNth(1), harbor, out=tmp_path)["output"]
    for paths in (earlier, earlier.glob("*.parquet"), {"Ships": f"{tmp_path}/*/part-*"}):
        with pytest.raises(ValueError, match="This call reads"):
            on_cluster(ge.EveryNth(500), paths, out=tmp_path)
    assert len(ge.read_feed(earlier)) == 7715


@pytest.mark.parametrize("name", ["part-0.parquet", "part-000000.parquet"])
def test_someone_elses_parts_stay(harbor, tmp_path, name):
    (tmp_path / "output").mkdir()
    pd.DataFrame({"theirs": [1]}).to_parquet(path := tmp_path / "output" / name)
    with pytest.raises(ValueError, match=name):
        on_cluster(ge.EveryNth(1), harbor, out=tmp_path)
    assert list(pd.read_parquet(path)) == ["theirs"]


def test_an_output_with_no_manifest_is_known_by_its_parts(tmp_path):
    ge.write_feed(feed(id=["old"]), tmp_path / "output" / "part-000000.parquet")
    ge.write_feed(feed(id=["new"]), tmp_path / "in.parquet")
    result = on_cluster(ge.EveryNth(1), tmp_path.glob("in.*"), out=tmp_path)
    assert ge.read_feed(result["output"])["id"].tolist() == ["new"]


def test_a_bucket_is_no_folder(harbor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="s3:// is a URL"):
        on_cluster(ge.EveryNth(1), harbor, out="s3://bucket/out")
    assert list(tmp_path.iterdir()) == []


class NoteModes(ge.Processor):
    """Sends the permissions of every folder that the run has made so far."""

    partition_key = "TRACK_ID"

    def __init__(self, out):
        self.out = str(out)

    def handle(self, event):
        folders = [path for path in Path(self.out).rglob("*") if path.is_dir()]
        yield {
            **event,
            "folders": len(folders),
            "least": min(path.stat().st_mode & 0o777 for path in folders),
        }


def test_workers_of_another_user_can_write_wherever_they_can_write_in_out(tmp_path):
    ge.write_feed(feed(id=["a"]), tmp_path / "in.parquet")
    (out := tmp_path / "out").mkdir()
    out.chmod(0o777)
    result = on_cluster(NoteModes(out), tmp_path / "in.parquet", out=out)
    [seen] = ge.events(ge.read_feed(result["output"]))
    assert seen["folders"] > 1 and seen["least"] == 0o777
