import sys

import pandas as pd
import pytest

import geoevent_nb as ge
from tests.builders import values
from tests.io.formats.samples import EIGHT, ISO, ais, bus, fixes, gga, protobuf, rmc, sentence, write

GSV = sentence("GPGSV,1,1,01,01,40,083,46")
SHIP = (211000001, 0, 10.5, 50.5)


def tagged(tags, line):
    return f"\\{sentence(tags)[1:]}\\{line}"


@pytest.fixture
def read(tmp_path):
    return lambda *lines, name="van.nmea", **options: ge.read_feed(
        write(tmp_path, "\r\n".join(lines) + "\r\n", name), **options
    )


@pytest.mark.parametrize("name", ["van.nmea", "van.txt", "van.log", "van.csv", "van"])
def test_a_fix_for_each_good_rmc(read, name):
    spoilt = rmc("080001").replace("5030", "5031")
    with pytest.warns(ge.GeoEventWarning, match=r"1 row \(line 4 of van.*checksum"):
        feed = read(
            gga(), rmc(), GSV, spoilt, rmc("080002.07", "00930.0,W", "0030.0,S", talker="GN"), name=name
        )
    assert fixes(feed) == [("van", 0, 10.5, 50.5), ("van", 2.07, -9.5, -0.5)]
    assert feed["speed"].tolist() == [12.5, 12.5]


@pytest.mark.parametrize(
    ("line", "track"),
    [
        ("2024-05-23 10:00:03.120 {}", "van"),
        ("NMEA,{},1716451200123", "van"),
        ("1716451200000;N;{}", "van"),
        ("truck7,{}", "truck7"),
        ("May 23 10:00:00 truck7: {}", "truck7"),
        ('2024-05-23T08:00:01Z,356307042441013,"{}"', "356307042441013"),
        ("\x01\x02junk{}", "van"),
    ],
)
def test_what_a_logger_puts_around_a_sentence(read, line, track):
    assert fixes(read(line.format(rmc()))) == [(track, 0, 10.5, 50.5)]


def test_a_few_sentences_among_other_lines(read):
    assert len(read(*["Raw,1,2,3"] * 40, f"NMEA,{rmc()},{EIGHT}000", name="phone.txt")) == 1


def test_line_numbers_are_no_devices(read):
    assert set(read(*(f"{n} {rmc(f'08000{n}')}" for n in range(4)))["device"]) == {"van"}


def test_sentences_with_no_checksum_or_no_line_end(read):
    assert len(read(rmc()[:-3], gga("080001") + rmc("080001"))) == 2
    with pytest.warns(ge.GeoEventWarning, match="line 2"):
        assert len(read(rmc(), rmc("080001")[:40])) == 1


def test_a_sentence_whose_start_is_damaged_is_counted(read):
    with pytest.warns(ge.GeoEventWarning, match="lines 2, 3"):
        assert len(read(rmc(), rmc()[1:], rmc().replace(",", ";"))) == 1


def test_a_receiver_with_no_fix(read):
    cold = [sentence("GPRMC,,V,,,,,,,,,,N"), rmc("000001", ",", ",", "V", "060180")]
    with pytest.warns(ge.GeoEventWarning) as caught:
        feed = read(*cold, rmc(), rmc("080001", status="V"))
    assert fixes(feed) == [("van", 0, 10.5, 50.5), ("van", 1, None, None)]
    assert "line 2" in str(caught[0].message) and "line 4" in str(caught[1].message)


def test_gga_alone_needs_a_date(read):
    night = gga("235959"), gga("000001")
    with pytest.raises(ge.GeoEventError, match="start="):
        read(*night)
    expected = [pd.Timestamp("2024-05-23T23:59:59Z"), pd.Timestamp("2024-05-24T00:00:01Z")]
    zda = sentence("GPZDA,235959,23,05,2024,00,00")
    for feed in (
        read(*night, start="2024-05-23"),
        read(zda, *night),
        read(night[0], zda, night[1]),
        read(*(f"2024-05-24T00:00:02Z {line}" for line in night)),
    ):
        assert feed["received_time"].tolist() == expected and feed["altitude"][0] == 545.4


@pytest.mark.parametrize(
    "line",
    [
        "1716451200 {}",
        "1716451200000,{}",
        "2024-05-23T08:00:00.000Z\t{}",
        "[2024-05-23 10:00:00+02:00] {}",
        "23/05/2024 08:00:00;{}",
        "20240523080000 {}",
        "2024-05-23 10:00:00 CEST {}",
        "2024-05-23 10:00:00 Europe/Berlin {}",
        "2024-05-23 10:00:00 GMT+2 {}",
        "2024-05-23 08:00:00 HOST {}",
        "Thu May 23 08:00:00 2024 {}",
        "{},d-095,S1522,t040740.00,r003669945,1716451200",
        tagged("g:1-1-1234567890,s:pier,c:1716451200", "{}"),
        "$PGHP,1,2024,5,23,8,0,0,0,219,,2190047,1,4A*12\n{}",
        "2024-05-23 08:00:00\n{}",
    ],
)
def test_the_time_of_an_ais_report(read, line):
    assert fixes(read(line.format(*ais()))) == [SHIP]


def test_a_row_for_each_position_report(read):
    named = ais(type=5, shipname="ALMA", ship_type=70)
    lines = [*ais(), *named, *ais(2190047, 4), *ais(heading=511, speed=102.3), *ais(211000002, 18, speed=4.5)]
    assert len(named) == 2
    with pytest.raises(ge.GeoEventError, match="every"):
        read(*lines)
    feed = read(*lines, every="1s")
    assert [event.track_id for event in ge.events(feed)] == [211000001, 211000001, 211000002]
    assert values(feed["shipname"]) == [None, "ALMA", None]
    assert (values(feed["speed"]), values(feed["heading"])) == ([0, None, 4.5], [0, None, 0])


def test_a_report_in_two_parts_has_the_time_of_its_first(read):
    payload = ais()[0].split(",")[5]
    first, second = (
        "!" + sentence(f"AIVDM,2,{n},3,A,{part},0")[1:] for n, part in ((1, payload[:9]), (2, payload[9:]))
    )
    assert fixes(read(tagged(f"c:{EIGHT}", first), second)) == [SHIP]
    with pytest.warns(ge.GeoEventWarning) as caught:
        assert len(read(second, *ais(), ais()[0].replace(",A,", ",B,"), first, every="1s")) == 1
    assert "lines 1, 3" in str(caught[0].message) and "1 AIS message" in str(caught[1].message)


def test_a_boat_logs_its_own_fixes_beside_other_ships(read):
    lines = [rmc(), *ais(), *ais(211000002)]
    with pytest.warns(ge.GeoEventWarning, match="layer='NMEA'"):
        assert fixes(read(*lines))[0] == SHIP
    assert (len(read(*lines, layer="AIS")), len(read(*lines, layer="NMEA"))) == (2, 1)


def test_a_table_that_keeps_the_sentence_stays_a_table(read):
    feed = read("id,time,lon,lat,raw", f'a,{ISO},9.5,50.5,"{rmc()}"', name="a.csv")
    assert fixes(feed) == [("a", 0, 9.5, 50.5)]


def test_a_dollar_sign_makes_no_sentence(read):
    assert values(read("id,time,share,price", f"a,{ISO},$ABCDE,5", name="a.csv")["price"]) == [5]


def test_polls(tmp_path):
    for minute, ships in enumerate([(211000001, 211000002), (211000001,)]):
        write(tmp_path, "\n".join(ais(mmsi)[0] for mmsi in ships), f"20240523T080{minute}00Z.ais")
    assert [poll["mmsi"].tolist() for poll in ge.read_polls(tmp_path).values()] == [
        [211000001, 211000002],
        [211000001],
    ]


@pytest.mark.parametrize(
    ("module", "content", "format"),
    [
        ("pynmea2", rmc(), "NMEA"),
        ("pyais", ais()[0], "AIS"),
        ("google.transit.gtfs_realtime_pb2", protobuf(bus()), "GTFS-Realtime"),
    ],
    ids=["NMEA", "AIS", "GTFS"],
)
def test_without_the_extra(tmp_path, monkeypatch, module, content, format):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ge.GeoEventError, match=rf"{format}.*pip install.*\[formats\]"):
        ge.read_feed(write(tmp_path, content, "a.log"))


def test_a_table_with_ids_and_times_stays_a_table_unless_asked(read):
    lines = "vehicle,time,raw", f'a,2024-05-23T08:00:09Z,"{rmc()}"'
    with pytest.warns(ge.GeoEventWarning, match="'raw' holds NMEA.*layer='NMEA'"):
        assert list(read(*lines, name="a.csv")) == ["vehicle", "time", "raw", "received_time"]
    assert fixes(read(*lines, name="a.csv", layer="NMEA")) == [("a", 0, 10.5, 50.5)]


def test_a_table_with_no_header_keeps_its_own_position(read):
    feed = read(f'a,{ISO},109.501,50.501,"{rmc()}"', name="a.csv", track_id=0)
    assert fixes(feed) == [("a", 0, 109.501, 50.501)]


def test_sentences_inside_json(read):
    line = f'{{"rxtime": "{ISO}", "nmea": ["{ais()[0]}"]}}'
    with pytest.warns(ge.GeoEventWarning, match="layer='AIS'"):
        read(line, line, name="a.ndjson")
    assert fixes(read(line, line, name="a.ndjson", layer="AIS")) == [SHIP, SHIP]


@pytest.mark.parametrize(("separator", "word"), [(";", "semicolons"), ("\t", "tabs")])
@pytest.mark.parametrize(("line", "format"), [(ais()[0], "AIS"), (rmc(), "NMEA")])
@pytest.mark.parametrize("name", ["a.csv", "a.nmea"])
def test_a_log_that_a_spreadsheet_saved_again(read, name, line, format, separator, word):
    with pytest.raises(ge.GeoEventError, match=f"{format}.* log with.* {word}.* in place of its commas"):
        read(f"{ISO},{line}".replace(",", separator), name=name)


def test_short_numbers_that_come_again_are_devices(read):
    assert read(*(f"{unit},{rmc()}" for unit in (7, 8, 7)))["device"].tolist() == ["7", "8", "7"]


def test_changing_words_beside_the_sentences_are_doubted(read):
    with pytest.warns(ge.GeoEventWarning, match="make 2 tracks.*track_id=False"):
        read(f"van rssi 71 {rmc()}", f"van rssi 72 {rmc('080001')}")


def test_ais_stamped_with_times_of_day_passes_midnight(read):
    feed = read(*(f"{clock} {ais()[0]}" for clock in ("23:59:59", "00:00:01")), start="2024-05-23")
    assert [seconds for _, seconds, *_ in fixes(feed)] == [57599, 57601]


def test_gga_takes_its_day_from_a_stamp_far_from_utc(read):
    assert fixes(read(f"2024-05-23T21:00:00+13:00 {gga()}")) == [("van", 0, 10.5, 50.5)]


def test_a_device_that_sends_no_rmc_beside_one_that_does(read):
    lines = [line for clock in ("080000", "080001") for line in (f"van,{rmc(clock)}", f"bus,{gga(clock)}")]
    assert read(*lines)["device"].tolist() == ["van", "bus"] * 2


@pytest.mark.parametrize(
    ("names", "tracks"),
    [
        (["202405{}"], {"GPS"}),
        (["van7_2024-05-{}", "van8_2024-05-{}"], {"van7", "van8"}),
        (["202405{}_080000-van"], {"van"}),
    ],
)
def test_a_receivers_daily_files_are_one_track(tmp_path, names, tracks):
    for name in names:
        for day in (23, 24):
            write(tmp_path, rmc(date=f"{day}0524"), name.format(day) + ".nmea")
    assert set(ge.read_feed(tmp_path)["device"]) == tracks


def test_numbered_files_that_follow_one_another_are_doubted(tmp_path):
    for day in (23, 24):
        write(tmp_path, rmc(date=f"{day}0524"), f"LOG{day}.nmea")
    with pytest.warns(ge.GeoEventWarning, match="two tracks.*track_id=False"):
        ge.read_feed(tmp_path)
    assert {fix[0] for fix in fixes(ge.read_feed(tmp_path, track_id=False))} == {None}


def test_files_of_one_name_and_one_time_are_doubted(tmp_path):
    for folder in ("van", "bus"):
        (tmp_path / folder).mkdir()
        write(tmp_path / folder, f"{rmc()}\n{rmc('080001')}", "20240523.nmea")
    with pytest.warns(ge.GeoEventWarning, match="same time.*one track"):
        ge.read_feed(tmp_path)


@pytest.mark.parametrize("line", ["{},{}", f"{ISO} {{}} {{}}", f"{{}},{EIGHT},{{}}"])
@pytest.mark.parametrize(
    "units", [["1234567890"], ["1234567890", "1234567891"], ["1000000000007", "2000000000007"]]
)
@pytest.mark.parametrize("kind", [rmc, gga])
def test_a_unit_id_that_looks_like_an_epoch(read, line, units, kind):
    feed = read(
        *(line.format(unit, kind(f"08000{n}")) for n in range(3) for unit in units), start="2024-05-23"
    )
    assert fixes(feed) == [(unit, n, 10.5, 50.5) for n in range(3) for unit in units]


def test_a_loggers_clock_that_is_wrong_is_no_unit_id(read):
    assert set(read(*(f"{1234567890 + n},{rmc(f'08000{n}')}" for n in range(3)))["device"]) == {"van"}


def test_a_number_that_never_changes_beside_ais_is_doubted(read):
    lines = [f"1234567890,{ais(lon=lon)[0]}" for lon in (10.5, 10.6)]
    with pytest.warns(ge.GeoEventWarning, match="1234567890.*time=False and every="):
        read(*lines)
    assert len(set(read(*lines, time=False, every="1s")["received_time"])) == 2


def seconds(feed):
    return [fix[1] for fix in fixes(feed)]


def test_a_row_for_each_instant(read):
    assert seconds(read(*(rmc(f"08000{n}", talker=talker) for n in range(2) for talker in ("GP", "GA")))) == [
        0,
        1,
    ]
    fast = [[gga(f"08000{n / 10:.1f}"), *[rmc(f"08000{n // 10}.0")] * (n % 10 == 0)] for n in range(5, 30)]
    for step in (1, -1):
        feed = read(*(line for lines in fast for line in lines[::step]))
        assert seconds(feed) == [n / 10 for n in range(5, 30)] and feed["speed"].count() == 2
    numbered = (kind(f"08000{n}") for n in range(3) for kind in (gga, rmc))
    assert seconds(read(*(f"{n} {line}" for n, line in enumerate(numbered)))) == [0, 1, 2]


def test_gns_with_no_fix(read):
    lines = [
        sentence(f"GNGNS,08000{n},5030.0,N,01030.0,E,{mode},08,0.9,5,4,,")
        for n, mode in enumerate(["AN", "NN"])
    ]
    with pytest.warns(ge.GeoEventWarning, match="no location in 1 row"):
        assert read(*lines, start="2024-05-23").geometry.isna().tolist() == [False, True]


@pytest.mark.parametrize("dating", [sentence("GPZDA,000000,24,05,2024,00,00"), rmc("000000", date="240524")])
@pytest.mark.parametrize("count", [1, 40])
def test_the_first_date_comes_after_midnight(read, dating, count):
    feed = read(*(gga(f"2359{n:02}") for n in range(60 - count, 60)), dating)
    assert seconds(feed)[:count] == list(range(57600 - count, 57600))


def test_a_receiver_with_no_fix_dates_no_ship(read):
    with pytest.raises(ge.GeoEventError, match="every"):
        read(rmc("000001", ",", ",", "V", "060180"), *ais(), layer="AIS")


def test_a_tag_block_with_a_wrong_checksum(read):
    good = tagged(f"c:{EIGHT}", *ais())
    with pytest.warns(ge.GeoEventWarning, match=r"1 row \(line 2.*checksum"):
        assert fixes(read(good, good.replace("c:17", "c:18"))) == [SHIP]


@pytest.mark.parametrize("tags", ["g:{part}-2-{number}", "g:{part}-2-7,s:st{number}", "s:st{number}"])
def test_two_stations_messages_in_parts(read, tags):
    ships = {
        1: ais(211000001, 5, shipname="ALMA", destination="KIEL"),
        2: ais(211000002, 5, shipname="BO", destination="OSLO" * 5),
    }
    lines = [tagged(tags.format(part=part, number=n), ships[n][part - 1]) for part in (1, 2) for n in (1, 2)]
    feed = read(*lines, *ais(211000001), *ais(211000002), every="1s")
    assert feed[["shipname", "destination"]].values.tolist() == [["ALMA", "KIEL"], ["BO", "OSLO" * 5]]


@pytest.mark.parametrize("kind", [57, 66, 78, 70, 201])
def test_a_ships_type_is_as_it_was_sent(read, kind):
    bits = f"{5:06b}00{211000001:030b}".ljust(232, "0") + f"{kind:08b}".ljust(194, "0")
    sixes = [int(bits[at : at + 6], 2) for at in range(0, len(bits), 6)]
    payload = "".join(chr(six + 48 + 8 * (six > 39)) for six in sixes)
    static = "!" + sentence(f"AIVDM,1,1,,A,{payload},2")[1:]
    assert values(read(static, *ais(), every="1s")["ship_type"]) == [kind]
