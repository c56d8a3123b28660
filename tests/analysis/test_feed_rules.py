"""The rules that set a service against what its feed holds."""

import pandas as pd
import pytest
import shapely

import geoevent_nb as ge
from tests.analysis.samples import IN, OUT, F, fences, fixed_finding, found, sources, tagged, track
from tests.builders import feed, values

BUSES = track(OUT, IN, IN, OUT, kind=["Bus", "Bus", "Mini bus", "O'Van"], speed=[1, 2, 3, 4], note=None)


@pytest.mark.parametrize(
    ("condition", "right"),
    [
        ("kind = 'bus'", "kind = 'Bus'"),
        ("'bus ' = kind", "'Bus' = kind"),
        ("KIND IN ('minibus', 'tram', 'o''van')", "KIND IN ('Mini bus', 'tram', 'O''Van')"),
        ("NOT kind <> 'BUS' AND speed > 1", "NOT kind <> 'Bus' AND speed > 1"),
        ("id <> 'bus' AND \"kind\" = 'bus'", "id <> 'bus' AND \"kind\" = 'Bus'"),
        ("kind LIKE 'MINI%'", "kind LIKE 'Mini%'"),
        ("kind MATCHES 'mini\\sBUS.*'", "kind MATCHES 'Mini\\sbus.*'"),
        ("$DEFINITION_NAME = 'feed'", "$DEFINITION_NAME = 'Feed'"),
    ],
)
def test_a_value_is_spelled_as_the_feed_has_it(condition, right):
    finding = fixed_finding("dead-branch", ge.Filter(condition), BUSES)
    assert repr(finding.fixed) == repr(ge.Filter(right))
    assert finding.positions == sources(ge.Filter(right), BUSES) != []


@pytest.mark.parametrize("condition", ["kind='bus'", "kind IN ('bus')"])
def test_every_spelling_is_taken(condition):
    mixed = feed(kind=["BUS", "van", "Bus", "Bus "])
    assert sources(fixed_finding("dead-branch", ge.Filter(condition), mixed).fixed, mixed) == [0, 2, 3]


@pytest.mark.parametrize(
    ("service", "count"),
    [
        (ge.Filter(ge.spatial("enter", F) & "kind = 'bus'"), 1),
        (ge.Choice({"slow": "speed < 2", "buses": "kind = 'bus'"}), 2),
        (ge.IncidentDetector("kind = 'bus'"), 3),
        (ge.GeoTagger(F) | ge.Filter("geotags = 'f'"), 2),
        (ge.GeoTagger(F, format="list") | ge.Filter("'f' = ANY(geotags)"), 2),
    ],
)
def test_any_condition_can_be_dead(service, count):
    assert len(sources(fixed_finding("dead-branch", service, BUSES).fixed, BUSES)) == count


def test_an_incident_that_can_never_close():
    finding = fixed_finding("dead-branch", ge.IncidentDetector("speed = 1", "kind = 'mini bus'"), BUSES)
    assert values(ge.replay(finding.fixed, BUSES).output["status"]) == ["Started", "Ongoing", "Ended"]


@pytest.mark.parametrize(
    ("service", "words"),
    [
        (ge.Filter("note = 'late'"), "note is null in every event"),
        (ge.Filter("note IS NOT NULL"), "note is null in every event"),
        (ge.Filter(~ge.where("note IS NULL")), "note is null in every event"),
        (ge.FieldMapper({"remark": "note"}) | ge.Filter("remark <> 'x'"), "remark comes from note"),
        (ge.FieldMapper({"a": None}, types={"a": "Long"}) | ge.Filter("a > 0"), "maps nothing to it"),
        (ge.FieldCalculator("trim(note)", "tidy") | ge.Filter("tidy = 'x'"), "worked out from note"),
    ],
)
def test_an_input_field_that_is_always_null(service, words):
    [finding] = found("dead-branch", service, BUSES)
    assert words in finding.message and "None of 4 events" in finding.message and finding.fixed is None


@pytest.mark.parametrize(
    "alarm",
    [
        ge.Filter("speed > 100"),
        ge.Filter("kind = 'Tram'"),
        ge.Filter("kind LIKE 'bus_'"),
        ge.Filter("kind LIKE 'Bu%' AND speed > 100"),
        ge.Filter("kind = 'Bus' AND speed > 100"),
        ge.Filter("note IS NULL AND speed > 100"),
        ge.Filter("speed = 1") | tagged("inside"),
    ],
)
def test_a_quiet_alarm_is_no_fault_and_what_is_below_it_is_unchecked(alarm):
    findings = ge.lint(alarm | ge.FieldCalculator("1", "one") | ge.GeoTagger(F, "exit", name="Below"), BUSES)
    assert findings == [] and set(findings.unchecked["node"]) == {"FieldCalculator", "Below"}
    assert all("and sent none" in reason for reason in findings.unchecked["reason"])


def test_a_misspelling_is_let_off_while_the_condition_passes_events():
    for condition in ("kind = 'bus' OR speed > 3", ge.where("kind = 'bus'") | ge.spatial("inside", F)):
        assert ge.lint(ge.Choice({"some": condition}), BUSES) == []


def test_a_fix_that_lets_events_reach_code_that_fails_is_not_offered():
    class Untried(ge.Processor):
        def handle(self, event):
            raise ZeroDivisionError("oops")

    [finding] = ge.lint(ge.Filter("kind = 'bus'") | Untried(), BUSES)
    assert finding.fixed is None and finding.changes is None and "oops" in finding.message


def test_a_polygon_written_latitude_first(tmp_path):
    (tmp_path / "yards.csv").write_text('name,wkt\nF,"POLYGON ((50 10, 51 10, 51 11, 50 11, 50 10))"\n')
    swapped = ge.read_geofences(tmp_path / "yards.csv")
    both = ge.GeoTagger(swapped, "enter", field="a") | ge.GeoTagger(swapped, "exit", field="b")
    [finding] = ge.lint(both, track(OUT, IN, OUT))
    assert finding.code == "fences-elsewhere" and "look swapped" in finding.message and finding.fixed is None


@pytest.mark.parametrize("crs", [4326, 3857])
def test_fences_for_another_place(crs):
    [finding] = ge.lint(ge.Filter(ge.spatial("inside", F.frame.to_crs(crs))), track(20, (0, 0), None, 21))
    assert "about 63" in finding.message and "swapped" not in finding.message


def test_an_overlays_fences_can_be_elsewhere_too():
    assert len(found("fences-elsewhere", ge.BufferCreator(10) | ge.Intersector(F), track(20))) == 1


def test_one_fix_near_a_fence_is_enough():
    assert found("fences-elsewhere", ge.GeoTagger(F), track(20, OUT, *[20] * 2000)) == []


def test_fences_that_are_near_enough():
    assert ge.lint(tagged("inside"), track(OUT, OUT)) == []
    assert ge.lint(tagged("inside", fences(A=shapely.box(179.8, 0, 180, 1))), track((-179.9, 0.5))) == []
    assert ge.lint(ge.Filter("speed > 1") | tagged("inside"), track(IN, 40, speed=[1, 2])) == []


def test_with_no_position_the_fences_are_unchecked():
    unchecked = ge.lint(ge.GeoTagger(F), track(None, None)).unchecked
    assert unchecked["code"].tolist() == ["fences-elsewhere"]


ROADS = fences(Main=shapely.LineString([(10, 50.5), (10.1, 50.5)]))
ALONG = track((10.01, 50.501), (10.02, 50.5001), (10.03, 50.4999), (10.04, 50.501))


@pytest.mark.parametrize(("operator", "expected"), [("enter", [1]), ("inside", [1, 2]), ("exit", [3])])
def test_roads_have_no_inside(operator, expected):
    finding = fixed_finding("fence-has-no-inside", tagged(operator, ROADS), ALONG)
    assert sources(finding.fixed, ALONG) == expected
    assert finding.positions == (expected if operator == "inside" else [2, 3])  # It crosses the line twice.
    assert "25 m (adjust" in finding.message and ".buffer('25m')" in repr(finding.fixed)
    assert len(found("fence-has-no-inside", tagged(operator, ROADS))) == 1


def test_every_node_that_asks_for_the_inside_gets_the_buffer():
    service = ge.Filter(ge.spatial("inside", ROADS) & ge.spatial("disjoint", ROADS)) | ge.GeoTagger(ROADS)
    fixed = fixed_finding("fence-has-no-inside", service, ALONG).fixed
    assert values(ge.replay(fixed, ALONG).output["geotags"]) == ["Main", "Main"]


def test_shapes_can_meet_lines():
    assert found("fence-has-no-inside", ge.BufferCreator(30) | tagged("intersects", ROADS), ALONG) == []


STAY = track(*[IN] * 6, seconds=range(0, 3600, 600))


@pytest.mark.parametrize("keep_fields", [False, True])
def test_six_incidents_for_one_stay(keep_fields):
    detector = ge.IncidentDetector(ge.spatial("inside", F), keep_fields=keep_fields)
    finding = fixed_finding("incident-expires", detector, STAY)
    assert finding.positions == [1, 2, 3, 4, 5] and "10 incident alerts are false" in finding.message
    assert values(ge.replay(finding.fixed, STAY).output["status"]) == ["Started"] + ["Ongoing"] * 5


@pytest.mark.parametrize(
    ("places", "seconds"),
    [((IN, OUT, IN), (0, 600, 1200)), ((IN, OUT, IN), (0, 10, 1200)), ((IN, IN, OUT), (0, 299, 2000))],
)
def test_an_expiry_that_splits_no_stay(places, seconds):
    assert ge.lint(ge.IncidentDetector(ge.spatial("inside", F)), track(*places, seconds=seconds)) == []


ZONES = fences(A=shapely.box(10, 50, 11, 51), B=shapely.box(10.4, 50, 12, 51))
LIMITS = pd.DataFrame({"zone": ["A", "B"], "limit": [30, 50]})
THROUGH = track(10.2, IN, 11.5)


@pytest.mark.parametrize("enricher", [ge.FieldEnricher, ge.FileEnricher])
def test_no_row_matches_two_fences(enricher):
    service = ge.GeoTagger(ZONES) | enricher(LIMITS, "zone", "geotags", "limit")
    finding = fixed_finding("several-fences-as-key", service, THROUGH)
    assert finding.positions == [1] and "'A,B'" in finding.message
    assert values(ge.replay(finding.fixed, THROUGH).output["limit"]) == [30, 30, 50, 50]


@pytest.mark.parametrize("condition", ["zone = 'B'", "zone IN ('B', 'C')"])
def test_two_fences_equal_neither(condition):
    tagger = ge.GeoTagger(ZONES)
    renamed = ge.FieldMapper({"id": "id", "zone": "geotags"})
    service = ge.Service({"log": tagger, "in B": tagger | renamed | ge.Filter(condition)})
    finding = fixed_finding("several-fences-as-key", service, THROUGH)
    assert ge.replay(finding.fixed, THROUGH).sources("in B").tolist() == [1, 2]
    assert set(finding.changes["output"]) == {"in B"}


@pytest.mark.parametrize(
    "service",
    [
        ge.GeoTagger(ZONES) | ge.Filter("geotags = 'A,B'"),
        ge.GeoTagger(ZONES) | ge.Filter("geotags LIKE '%B%'"),
        ge.GeoTagger(ZONES) | ge.FieldEnricher(LIMITS.replace("B", "A,B"), "zone", "geotags", "limit"),
        ge.GeoTagger(F.frame.assign(name="A,B")) | ge.Filter("geotags = 'A' OR geotags = 'A,B'"),
    ],
    ids=range(4),
)
def test_tags_that_are_used_as_they_are_meant(service):
    assert ge.lint(service, THROUGH) == []
