import zipfile

import pytest

import geoevent_nb as ge
from tests.builders import values
from tests.io.formats.samples import EIGHT, ISO, fixes, write

BOTH = [("007", 0, 10.5, 50.5), ("b8", 0, 9.5, 50.5)]
SIRI = (
    '<Siri xmlns="http://www.siri.org.uk/siri"><ServiceDelivery><ProducerRef>X</ProducerRef>'
    "<ResponseTimestamp>2024-05-23T09:00:00Z</ResponseTimestamp><VehicleMonitoringDelivery>{}"
    "</VehicleMonitoringDelivery></ServiceDelivery></Siri>"
)
# A document, and one record of it.
KINDS = {
    "elements": (
        "<fleet>{}</fleet>",
        "<bus><id>{id}</id><time>{time}</time><lat>50.5</lat><lon>{lon}</lon></bus>",
    ),
    "attributes": (
        '<?xml version="1.0"?>\n<fleet>{}</fleet>',
        '<bus id="{id}" time="{time}" lat="50.5" lon="{lon}"/>',
    ),
    "time after the list": (
        f'<body copyright="All rights">{{}}<lastTime time="{EIGHT}000"/></body>',
        '<vehicle id="{id}" lat="50.5" lon="{lon}" secsSinceReport="9"/>',
    ),
    "time on the root": (
        f'<fleet generated="{ISO}"><buses>{{}}</buses></fleet>',
        '<bus id="{id}" lat="50.5" lon="{lon}"/>',
    ),
    "nested": (
        '<f:fleet xmlns:f="urn:f"><centre lat="1" lon="2"/>{}</f:fleet>',
        '<f:bus id="{id}"><gps><time>{time}</time><lat unit="deg">50.5</lat><lon unit="deg">{lon}</lon></gps>'
        "<door>open</door><door>shut</door></f:bus>",
    ),
    "SIRI": (
        SIRI,
        "<VehicleActivity><RecordedAtTime>{time}</RecordedAtTime><MonitoredVehicleJourney><LineRef>1</LineRef>"
        "<VehicleLocation><Longitude>{lon}</Longitude><Latitude>50.5</Latitude></VehicleLocation>"
        "<VehicleRef>{id}</VehicleRef></MonitoredVehicleJourney></VehicleActivity>",
    ),
    "named values": (
        "<resultset>{}</resultset>",
        '<row><field name="id">{id}</field><field name="time">{time}</field><field name="lat">50.5</field>'
        '<field name="lon">{lon}</field></row>',
    ),
    "GeoRSS": (
        '<rss xmlns:g="http://www.georss.org/georss"><channel>{}</channel></rss>',
        "<item><guid>{id}</guid><pubDate>Thu, 23 May 2024 08:00:00 GMT</pubDate><g:point>50.5 {lon}</g:point></item>",
    ),
}


def document(kind, count=2):
    around, record = KINDS[kind]
    return around.format("".join(record.format(id=id, time=ISO, lon=lon) for id, _, lon, _ in BOTH[:count]))


@pytest.fixture
def read(tmp_path):
    return lambda text, name="fleet.xml", **options: ge.read_feed(write(tmp_path, text, name), **options)


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_for_each_record(read, kind):
    two, one = read(document(kind)), read(document(kind, 1), "answer.txt")
    assert fixes(two) == BOTH and fixes(one) == BOTH[:1]
    assert list(one.columns) == list(two.columns)


@pytest.mark.parametrize("kind", KINDS)
def test_polls_of_two_one_and_no_records(tmp_path, kind):
    for minute, count in enumerate((2, 1, 0)):
        write(
            tmp_path,
            document(kind, count).replace('<centre lat="1" lon="2"/>', ""),
            f"20240523T080{minute}00Z.xml",
        )
    assert [len(poll) for poll in ge.read_polls(tmp_path).values()] == [2, 1, 0]


@pytest.mark.parametrize(
    "answer",
    [
        '<body><Error shouldRetry="true">Too many requests</Error></body>',
        "<Error><Code>AccessDenied</Code><RequestId>7</RequestId></Error>",
        f"<response><time>{ISO}</time><message>Try again later</message></response>",
        "<html><body>Sign in</body></html>",
        document("elements")[:-20],
        "",
    ],
)
def test_a_failed_poll_is_not_an_empty_one(tmp_path, answer):
    write(tmp_path, document("elements"), "20240523T080000Z.xml")
    write(tmp_path, answer, "20240523T080100Z.xml")
    with pytest.raises(ge.GeoEventError, match="T080100Z"):
        ge.read_polls(tmp_path)


def test_points_take_the_id_of_their_track(read):
    track = f'<trk><name>{{}}</name><colour>{{}}</colour><p time="{ISO}" lat="50.5" lon="{{}}"/>{{}}</trk>'
    later = '<p time="2024-05-23T08:00:05Z" lat="50.5" lon="11.5"/>'
    text = f"<log>{track.format('007', 'red', 10.5, later)}{track.format('b8', 'blue', 9.5, '')}</log>"
    assert fixes(read(text)) == [*BOTH, ("007", 5, 11.5, 50.5)]
    assert values(read(text, track_id="trk.colour")["trk.colour"]) == ["red", "blue", "red"]


def test_points_take_their_tracks_label_under_any_name(read):
    def points(lon):
        return "".join(f'<releve heure="{EIGHT + n}" lat="50.5" lon="{lon + n / 100}"/>' for n in range(4))

    vans = "".join(f'<camion immat="A{lon}">{points(lon)}</camion>' for lon in (9, 10))
    assert [fix[0] for fix in fixes(read(f"<flotte>{vans}</flotte>"))] == ["A9", "A10"] * 4


def test_documents_that_follow_one_another(read):
    event = '<?xml version="1.0"?>\n<event uid="{}" time="{}"><point lat="50.5" lon="{}"/></event>\n'
    assert fixes(read("".join(event.format(id, ISO, lon) for id, _, lon, _ in BOTH * 200))) == BOTH * 200


def test_several_kinds_of_element(read):
    mixed = document("attributes").replace('<bus id="b8"', '<tram id="b8"')
    assert fixes(feed := read(mixed)) == BOTH and values(feed["element"]) == ["bus", "tram"]
    assert fixes(read(mixed, layer="bus")) + fixes(read(mixed, layer="tram")) == BOTH
    text = '<map><stop id="s" lat="1" lon="2"/><bus id="007" lat="50.5" lon="10.5"/></map>'
    with pytest.raises(ge.GeoEventError, match="layer="):
        read(text, every="1s")
    with pytest.raises(ge.GeoEventError, match="Did you mean 'bus'"):
        read(text, layer="buss")
    assert fixes(read(text, layer="bus", every="1s", start=ISO)) == BOTH[:1]


def test_the_encoding_that_it_declares(read):
    text = '<?xml version="1.0" encoding="{}"?>' + document("elements").replace("b8", "Zoë")
    for declared, real in (("ISO-8859-1", "latin-1"), ("utf-16", "utf-16"), ("utf-16", "utf-8")):
        assert values(read(text.format(declared).encode(real))["id"]) == ["007", "Zoë"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<a>" * 200 + "</a>" * 200, "nested more than 100"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "entities"),
        ("<a><r>" + "".join(f"<f{n}>1</f{n}>" for n in range(5001)) + "</r></a>", "5,000 columns"),
        ("<fleet>\n<bus>A & B</bus></fleet>", "line 2"),
        ("<template><geoEventServices/></template>", "read_config"),
    ],
    ids=["deep", "entities", "wide", "invalid", "export"],
)
def test_xml_that_is_refused(read, text, message):
    with pytest.raises(ge.GeoEventError, match=message):
        read(text)


def test_metadata_beside_the_data_is_passed_over(tmp_path):
    write(tmp_path, f"id,time,lon,lat\n007,{ISO},10.5,50.5\n", "a.csv")
    write(tmp_path, "<metadata/>", "a.csv.xml")
    write(tmp_path, "done", "export.log")
    assert fixes(ge.read_feed(tmp_path)) == BOTH[:1]


def kml(*placemarks):
    return (
        '<kml xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="http://www.google.com/kml/ext/2.2"><Document><Folder>'
        + "".join(f"<Placemark>{each}</Placemark>" for each in placemarks)
        + "</Folder></Document></kml>"
    )


def track(*seconds, extra=""):
    times = "".join(f"<when>2024-05-23T08:00:0{second}Z</when>" for second in seconds)
    return f"<gx:Track>{times}{''.join(f'<gx:coord>1{n}.5 50.5 3</gx:coord>' for n in seconds)}{extra}</gx:Track>"


def test_a_kml_track(read, tmp_path):
    text = kml(
        "<name>Depot</name><Point><coordinates>1,2</coordinates></Point>", "<name>007</name>" + track(0, 1, 2)
    )
    with zipfile.ZipFile(tmp_path / "a.kmz", "w") as archive:
        archive.writestr("doc.kml", text)
    for feed in (read(text, "a.kml"), read(text, "a.xml"), ge.read_feed(tmp_path / "a.kmz")):
        assert fixes(feed) == [("007", n, 10.5 + n, 50.5) for n in range(3)]
    assert len(ge.read_polls([tmp_path / "a.kml"], times=[ISO]).feed) == 3


def test_kml_tracks_in_parts_with_no_names_and_with_measures(read):
    speeds = (
        '<ExtendedData><SchemaData schemaUrl="#s"><gx:SimpleArrayData name="speed"><gx:value>4.5</gx:value>'
        "</gx:SimpleArrayData></SchemaData></ExtendedData>"
    )
    feed = read(kml(f"<gx:MultiTrack>{track(0, extra=speeds)}{track(1)}</gx:MultiTrack>", track(2)), "a.kml")
    assert (values(feed["name"]), values(feed["speed"])) == (["a", "a", "a 2"], [4.5, None, None])
    with pytest.raises(ge.GeoEventError, match="2 locations and 1 times"):
        read(kml(track(0, extra="<gx:coord>1 2 3</gx:coord>")), "a.kml")


def test_a_lone_record_of_another_kind(tmp_path):
    records = [
        f'<{kind} id="{n}" time="{ISO}" lat="50" lon="10"/>' for n, kind in enumerate(["bus", "bus", "tram"])
    ]
    path = write(tmp_path, f'<fleet><centre id="c" lat="1" lon="2"/>{"".join(records)}</fleet>', "a.xml")
    assert values(ge.read_feed(path)["element"]) == ["bus", "bus", "tram"]
    assert [len(ge.read_feed(path, layer=kind)) for kind in ("bus", "tram")] == [2, 1]


def test_xml_after_a_loggers_prefix(tmp_path):
    line = f'{ISO} <event uid="a" time="{ISO}"><point lat="50.5" lon="10.5"/></event>\n'
    with pytest.raises(ge.GeoEventError, match="XML after other text"):
        ge.read_feed(write(tmp_path, line * 2, "a.log"))


def test_kml_tracks_of_one_name_in_several_folders(tmp_path):
    track = (
        f"<Placemark><name>Track</name><Track><when>{ISO}</when><coord>10.5 50.5</coord></Track></Placemark>"
    )
    folders = "".join(f"<Folder><name>{name}</name>{track}</Folder>" for name in "ab")
    path = write(tmp_path, f"<kml><Document>{folders}</Document></kml>", "a.kml")
    with pytest.warns(ge.GeoEventWarning, match="track_id='folder'"):
        ge.read_feed(path)
    assert [fix[0] for fix in fixes(ge.read_feed(path, track_id="folder"))] == ["a", "b"]


def test_one_records_fields_are_not_anothers_header(tmp_path):
    records = "".join(f'<{kind} id="{kind}" time="{ISO}" lat="50" lon="10"/>' for kind in ("bus", "tram"))
    with pytest.raises(ge.GeoEventError, match=r"'tram\.time' is not a column"):
        ge.read_feed(write(tmp_path, f"<fleet>{records}</fleet>", "a.xml"), layer="bus", received="tram.time")


def test_a_declared_encoding_with_several_bytes_to_a_letter(tmp_path):
    text = f'<?xml version="1.0" encoding="Shift_JIS"?><a><bus id="都01" time="{ISO}" lat="50" lon="10"/></a>'
    assert values(ge.read_feed(write(tmp_path, text.encode("shift_jis"), "a.xml"))["id"]) == ["都01"]


def test_an_event_that_lists_places(tmp_path):
    links = '<link uid="w" point="50.1,10.1"/>' * 2
    event = f'<event uid="a" time="{ISO}"><point lat="50.5" lon="10.5"/><detail>{links}</detail></event>'
    assert fixes(ge.read_feed(write(tmp_path, event * 2, "a.xml"))) == [("a", 0, 10.5, 50.5)] * 2


def test_timed_placemarks_beside_a_track(tmp_path):
    track = f"<Placemark><Track><when>{ISO}</when><coord>10.5 50.5</coord></Track></Placemark>"
    point = f"<TimeStamp><when>{ISO}</when></TimeStamp><Point><coordinates>9.5,50.5</coordinates></Point>"
    folder = f"<Folder><name>Points</name>{f'<Placemark>{point}</Placemark>' * 3}</Folder>"
    path = write(tmp_path, f"<kml><Document>{track}{folder}</Document></kml>", "a.kml")
    with pytest.warns(ge.GeoEventWarning, match="without its 3 placemarks.*layer="):
        assert len(ge.read_feed(path)) == 1
    assert len(ge.read_feed(path, layer="Points")) == 3


@pytest.mark.parametrize(
    "time", [f"<TimeStamp><when>{ISO}</when></TimeStamp>", f"<TimeSpan><begin>{ISO}</begin></TimeSpan>"]
)
def test_one_timed_placemark_is_dropped_only_if_it_repeats_a_fix(read, time):
    start, stop = (
        f"<name>stop</name>{time}<Point><coordinates>{lon},50.5</coordinates></Point>" for lon in (10.5, 9.5)
    )
    assert len(read(kml(track(0, 1), start), "a.kml")) == 2
    text = kml(track(0, 1), stop)
    with pytest.warns(ge.GeoEventWarning, match="without its 1 placemark .*layer='Point'"):
        read(text, "a.kml")
    assert len(read(text, "a.kml", layer="Track")) == 2
    assert fixes(read(text, "a.kml", layer="Point")) == [("stop", 0, 9.5, 50.5)]


def gpx(*tracks, extension=""):
    point = '<trkpt lat="50.5" lon="1{0}.5"><time>2024-05-23T08:00:0{0}Z</time>' + extension + "</trkpt>"
    each = (
        f"<trk><name>Run</name><trkseg>{''.join(map(point.format, seconds))}</trkseg></trk>"
        for seconds in tracks
    )
    return f"<gpx>{''.join(each)}</gpx>"


@pytest.mark.parametrize(("second", "names"), [((1, 3), 2), ((2, 3), 1)])
def test_namesakes_are_two_tracks_only_if_they_are_out_at_once(read, second, names):
    placemarks = ("<name>Run</name>" + track(*seconds) for seconds in ((0, 2), second))
    for feed in (read(kml(*placemarks), "a.kml"), read(gpx((0, 2), second), "a.gpx")):
        assert feed["name"].nunique() == names


def test_an_extension_does_not_replace_a_points_own_values(read):
    extension = "<extensions><lat>1.5</lat><lon>2.5</lon><time>5</time><hr>90</hr></extensions>"
    feed = read(gpx((0,), extension=extension), "a.gpx")
    assert fixes(feed) == [("Run", 0, 10.5, 50.5)] and values(feed["hr"]) == [90]


def test_a_doctype_and_an_empty_element_among_the_records(read):
    text = "<!DOCTYPE fleet [<!ELEMENT fleet ANY>]>" + document("elements").replace("<bus>", "<bus/><bus>")
    assert fixes(read(text)) == BOTH


@pytest.mark.parametrize("around", ["{}", "<fleet>{}</fleet>"])
def test_a_lone_record_keeps_its_next_stop(read, around):
    bus = f'<bus id="007" time="{ISO}" lat="50.5" lon="10.5"><stop id="s" lat="1" lon="2"/></bus>'
    feed = read(around.format(bus), x="lon", y="lat")
    assert fixes(feed) == BOTH[:1] and values(feed["stop.id"]) == ["s"]
