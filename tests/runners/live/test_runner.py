import math
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest

import geoevent_nb as ge
from tests.analysis.samples import IN, OUT, F, tagged, track
from tests.builders import at, values
from tests.fake_arcgis import FakeArcGIS
from tests.runners.live.helpers import Collected, Mailbox, finished, our_threads, until

PASS = ge.NoOperation()


def fix(name, x=IN):
    return {"id": name, "lon": x, "lat": 50.5}


def test_a_played_feed_gives_replays_output_and_so_does_its_recording(tmp_path):
    ships, counties = ge.datasets.harbor(), ge.datasets.counties()
    feeds = {"Ships": ships, "Pings": ships[["MMSI", "received_time"]][::7].reset_index(drop=True)}
    source = ge.Input("Ships")
    service = ge.Service(
        {
            "exits": source | tagged("exit", counties),
            "gaps": source | ge.TrackGapDetector(),
            "joined": ge.merge(source, ge.Input("Pings")) | ge.EventJoiner("Ships", "MMSI", "Pings", "MMSI"),
        }
    )
    collected, path = Collected(), tmp_path / "harbor.recording"
    live = finished(service, ge.sources.Play(feeds, speed=6000), on_output=collected, record=path)
    collected.assert_equals(run := ge.replay(service, feeds))
    collected.assert_equals(ge.replay(service, ge.read_recording(path)))
    pd.testing.assert_frame_equal(live.summary(), run.summary())
    pd.testing.assert_frame_equal(live.recent("joined"), run["joined"][-1000:].reset_index(drop=True))


def test_played_polls_end():
    polls = ge.Polls(
        {at(n): pd.DataFrame({"id": list(ids)}) for n, ids in enumerate(["", "ab", "a", "", "b"])}
    )
    collected = Collected()
    finished(ge.OrphanDetector(), ge.sources.Play(polls, speed=math.inf), on_output=collected)
    collected.assert_equals(ge.replay(ge.OrphanDetector(), polls))


def test_the_clock_moves_in_silence(tmp_path):
    detector, collected = ge.TrackGapDetector(0.2, check_every=0.1), Collected()
    with ge.Live(detector, [fix("a")], on_output=collected, record=tmp_path / "run") as live:
        until(lambda: live.counts["sent"])
    assert values(live.recent()["gap"]) == [True]
    collected.assert_equals(ge.replay(detector, ge.read_recording(tmp_path / "run")))


def test_start_and_stop_in_any_order_keep_the_caches_and_leave_no_thread(tmp_path):
    mailbox = Mailbox()
    live = ge.Live(tagged("exit"), mailbox, record=tmp_path / "run")
    live.stop()
    live.start().start()
    assert len(our_threads()) == 2
    mailbox.put(fix("a"))
    until(lambda: live.counts["received"])
    live.stop()
    live.stop()
    assert our_threads() == [] and values(live.cache("GeoTagger")["inside"]) == ["F"]
    mailbox.put(fix("a", OUT))
    with live:
        until(lambda: live.counts["sent"])
    recording = ge.read_recording(tmp_path / "run")
    assert our_threads() == [] and recording.complete and len(recording) == 2


def test_a_source_that_blocks_gets_no_second_thread(monkeypatch):
    monkeypatch.setattr("geoevent_nb.runners.live.receiver._GRACE_PERIOD", 0.01)
    release = threading.Event()

    def slow():
        release.wait()
        yield fix("a")

    live = ge.Live(PASS, slow())
    for _ in range(3):
        live.start()
        until(lambda: live.status["state"].tolist() == ["connected"])
        live.stop()
    assert len(our_threads()) == 1
    with live:
        release.set()
        assert live.wait(30)
    assert live.counts["sent"] == 1 and our_threads() == []


def test_the_same_line_run_twice_leaves_one_run(tmp_path):
    first, second = (ge.Live(PASS, Mailbox()).start() for _ in range(2))
    with ge.Live(PASS, Mailbox()) as other:
        assert (first.running, second.running, other.running) == (False, True, True)
    second.stop()
    assert our_threads() == []


def test_a_new_run_takes_over_the_port_and_keeps_the_old_recording(tmp_path):
    source = ge.sources.TCP(0)
    first = ge.Live(PASS, source, record=tmp_path / "run.recording").start()
    with ge.Live(PASS, ge.sources.TCP(source.port), record=tmp_path / "run.recording") as second:
        with socket.create_connection(("127.0.0.1", source.port)) as sender:
            sender.sendall(b'{"id": "a"}\n')
        until(lambda: second.counts["received"])
    assert not first.running
    assert [len(ge.read_recording(tmp_path / name)) for name in ("run.1.recording", "run.recording")] == [
        0,
        1,
    ]


@pytest.mark.slow
def test_an_edited_cell_replaces_its_own_run_alone():
    from jupyter_client.manager import run_kernel

    def cell(number):
        return f"""
import time, geoevent_nb as ge
run{number} = ge.Live(ge.EveryNth({number}), iter(lambda: time.sleep(0.01), 0)).start()
"""

    with run_kernel() as kernel:

        def execute(cell_id, code):
            content = {"code": code, "silent": False, "store_history": True}
            kernel.shell_channel.send(
                kernel.session.msg("execute_request", content, metadata={"cellId": cell_id})
            )
            assert kernel.get_shell_msg(timeout=60)["content"]["status"] == "ok"

        execute("a", cell(1))
        execute("b", cell(2))
        execute("a", cell(3))
        execute("c", "assert [run1.running, run2.running, run3.running] == [False, True, True]")


def test_a_bad_event_or_callback_costs_only_itself(tmp_path):
    class Fussy(ge.Processor):
        def handle(self, event):
            yield {**event, "inverse": 1 / event["n"]}

    def callback(name, frame):
        raise RuntimeError("no mail server")

    messages = [[{"id": "a", "n": n} for n in (1, 2, 0, 4, 5)]]
    live = finished(Fussy(), messages, on_output=callback, record=tmp_path / "run")
    assert values(live.recent()["n"]) == [1, 2, 4, 5] and live.counts["failed event"] == 1
    assert {"ZeroDivisionError: division by zero", "RuntimeError: no mail server"} == set(
        live.problems["message"]
    )
    recording = ge.read_recording(tmp_path / "run")
    assert len(ge.replay(Fussy(), recording).output) == 4 and recording.problems.equals(live.problems)
    assert recording.complete and values(ge.replay(PASS, recording).output["n"]) == [1, 2, 0, 4, 5]
    assert "Nothing reached" in ge.replay(Fussy(), recording, batch_size=2).explain(2)


def test_stop_from_the_callback():
    live = ge.Live(PASS, [fix("a")], on_output=lambda name, frame: live.stop())
    live.start()
    until(lambda: not our_threads())
    assert not live.running and live.counts["sent"] == 1


@pytest.mark.parametrize("when_full", ["wait", "drop"])
def test_a_full_queue(when_full):
    live = finished(PASS, (fix(str(n)) for n in range(60)), max_queue=20, when_full=when_full)
    counts = live.counts
    assert counts["sent"] + counts["dropped"] == 60
    assert (counts["dropped"] > 0, counts["waits"] > 0) == (when_full == "drop", when_full == "wait")


def test_a_layers_answers_are_recorded_and_an_outage_loses_nothing(tmp_path):
    mailbox, collected = Mailbox(), Collected()
    with FakeArcGIS(
        {"truck": "String", "driver": "String"}, [{"truck": "a", "driver": "Ada"}], token="s3cret-key"
    ) as server:
        tokens = ["expired", "s3cret-key"]
        layer = ge.FeatureLayer(server.url, token=lambda: tokens[0])
        enricher = ge.FieldEnricher(layer, "truck", "id", "driver", max_records=0)
        with ge.Live(enricher, mailbox, on_output=collected, record=tmp_path / "run") as live:
            mailbox.put(fix("a"))
            until(lambda: live.counts.get("layer down"))
            tokens.pop(0)
            until(lambda: live.counts["sent"] == 1)
            layer.apply_edits(updates=layer.query().assign(driver="Bo"))
            mailbox.put(fix("a"))
            until(lambda: live.counts["sent"] == 2)
    assert values(live.recent()["driver"]) == ["Ada", "Bo"] and "s3cret" not in (tmp_path / "run").read_text()
    collected.assert_equals(ge.replay(enricher, ge.read_recording(tmp_path / "run")))


@pytest.mark.slow
def test_a_killed_run_opens_up_to_its_last_whole_batch(tmp_path):
    script = """
import itertools, sys, time, geoevent_nb as ge
messages = (time.sleep(0.001) or {"id": "a", "n": n} for n in itertools.count())
tell = lambda _, rows: print(rows["n"].max(), flush=True)
ge.Live(ge.NoOperation(), messages, record=sys.argv[1], on_output=tell).start().wait()
"""
    path = tmp_path / "run"
    with subprocess.Popen([sys.executable, "-c", script, path], stdout=subprocess.PIPE) as process:
        handed_on = [int(process.stdout.readline()) for _ in range(3)][-1]
        process.kill()
    path.write_bytes(path.read_bytes() + b'{"until":17')
    recording = ge.read_recording(path)
    numbers = values(recording.feeds["Feed"]["n"])
    assert not recording.complete and numbers == list(range(len(numbers))) and numbers[-1] >= handed_on


def test_version_1_of_a_recording_opens():
    recording = ge.read_recording(Path(__file__).with_name("version_1.recording"))
    rows = ge.replay(ge.Input("Fires") | ge.OrphanDetector() | ge.GeoTagger(F), recording).output
    assert rows[["id", "to_delete"]].values.tolist() == [["a", 0], ["b", 0], ["a", 0], ["b", 1]]
    assert values(rows["geotags"]) == ["F", None, "F", None] and values(rows["size"]) == [
        1.5,
        None,
        2.0,
        None,
    ]


def test_in_version_1_a_field_that_became_text_is_text_from_the_start():
    recording = ge.read_recording(Path(__file__).with_name("version_1_widened.recording"))
    assert values(ge.replay(ge.FieldCalculator("v + 1", "w"), recording).output["w"]) == ["1.51", "1.1b1"]


def test_another_file_is_never_recorded_over(tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ge.GeoEventError, match="not a recording"):
        ge.Live(PASS, [], record=path).start()
    assert path.read_text() == "mine" and our_threads() == []


def test_a_recording_opens_in_the_stepper_and_in_lint(tmp_path):
    wrong = ge.Filter(ge.spatial("exit", F)) | ge.GeoTagger(F, "exit")
    finished(wrong, ge.sources.Play(track(IN, OUT), speed=math.inf), record=tmp_path / "run")
    [finding] = ge.lint(wrong, ge.read_recording(tmp_path / "run"))
    assert ge.Stepper(finding).position == 2
