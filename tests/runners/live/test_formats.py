"""The formats that come off the wire: XML and GTFS-Realtime by polling, NMEA and AIS as lines."""

import socket
import sys

import pytest

import geoevent_nb as ge
from tests.builders import values
from tests.io.formats.samples import ais, bus, protobuf, rmc, sentence
from tests.runners.live.helpers import answering, in_batches, sent, until

PASS = ge.NoOperation()


def xml(*ids):
    element = "<bus id='{}'><time>2024-05-23T08:00:00Z</time><lat>50.5</lat><lon>10.5</lon></bus>"
    return f"<?xml version='1.0'?><fleet>{''.join(map(element.format, ids))}</fleet>".encode()


def gtfs(*ids):
    return protobuf(*map(bus, ids))


@pytest.mark.parametrize("answer", [xml, gtfs])
def test_polls_are_read_as_files_are_and_only_whole_ones_orphan(tmp_path, answer):
    whole = answer("7", "8")
    answers = [whole, whole[:-9], "<html><body>Sign in</body></html>", answer("007", "7"), answer()]
    with answering(answers) as url, ge.Live(ge.OrphanDetector(), ge.sources.PollURL(url, every=0.01)) as live:
        until(lambda: live.counts["polls"] == 3)
    rows = live.recent()
    (path := tmp_path / "poll").write_bytes(whole)
    feed = ge.read_feed(path)
    tags = ge.definition_of(feed).tags
    assert ge.definition_of(rows).tags.items() > tags.items() and live.counts["failed poll"] == 2
    assert values(rows[tags["TRACK_ID"]][:5]) == ["7", "8", "007", "7", "8"]
    assert values(rows["to_delete"]) == [0, 0, 0, 0, 1, 1, 1]
    for tag in ("TIME_START", "GEOMETRY"):
        assert values(rows[tags[tag]][:2]) == values(feed[tags[tag]])


def report(mmsi):
    return ais(mmsi)[0]


def test_nmea_over_tcp():
    lines = [
        rmc("080000")[30:],
        sentence("GPGSV,1,1,00"),
        rmc("080001"),
        rmc("080002").replace("5030", "5031"),
        rmc("080003"),
    ]
    source = ge.sources.TCP(0)
    with ge.Live(PASS, source) as live:
        sent(source, "\r\n".join(lines).encode())
    rows = live.recent()
    assert values(rows["time"].dt.second) == [1, 3] and values(rows.geometry.x) == [10.5, 10.5]
    assert ge.definition_of(rows).tags["TRACK_ID"] == "device"
    assert sorted(live.problems["record"]) == sorted([lines[0], lines[3]])


def test_each_receiver_is_a_track_and_keeps_it_when_it_calls_again():
    def at(time, latitude):
        return f"{sentence(f'GPRMC,{time},A,{latitude}30.000,N,01030.000,E,0,0,230524,,')}\r\n".encode()

    source = ge.sources.TCP(0)
    with ge.Live(PASS, source) as live:
        with socket.create_connection(("127.0.0.1", source.port)) as staying:
            staying.sendall(at("080000", 50))
            sent(source, at("080001", 50))
            until(lambda: live.counts["received"] == 2)
        sent(source, at("080002", 51))
        sent(source, at("080003", 51))
    assert values(live.recent()["device"]) == ["GPS", "GPS 2", "GPS 3", "GPS 3"]


def test_the_parts_of_an_ais_message_can_come_in_separate_batches(tmp_path):
    first, second = ais(type=5, mmsi=366000001, shipname="ADA")
    lines = [report(366000002), first, second, report(366000001)]
    live = in_batches(PASS, [[line] for line in lines])
    (path := tmp_path / "ships.nmea").write_text("\n".join(lines))
    rows, feed = live.recent(), ge.read_feed(path, every="1s")
    assert values(rows["shipname"]) == [None, "ADA"] and live.problems.empty
    for name in ge.definition_of(feed).fields:
        assert values(rows[name]) == values(feed[name]), name


def test_each_sender_has_its_own_parts_and_one_that_never_comes_is_reported():
    ada, bo = ais(type=5, mmsi=366000001, shipname="ADA"), ais(type=5, mmsi=366000002, shipname="BO")
    source = ge.sources.TCP(0)
    with ge.Live(PASS, source) as live, socket.create_connection(("127.0.0.1", source.port)) as sender:
        sender.sendall(f"{ada[0]}\n{report(366000003)}\n".encode())
        until(lambda: live.counts["received"])
        sent(source, bo[0].encode())
        until(lambda: live.counts["malformed"])
        sender.sendall(f"{ada[1]}\n{report(366000001)}\n".encode())
    assert values(live.recent()["shipname"]) == [None, "ADA"] and live.counts["malformed"] == 1


def test_a_table_that_keeps_its_sentences_is_still_a_table():
    rows = in_batches(PASS, [["id,lon,lat,raw", f'a,11,51,"{rmc("080000")}"']]).recent()
    assert rows[["id", "lon"]].values.tolist() == [["a", 11]]


def test_without_the_extra_the_problem_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pynmea2", None)
    assert "pip install" in in_batches(PASS, [[rmc("080000")]]).problems["message"][0]
