"""Each of the server's processors, from its properties, against the Python that means the same."""

import pandas as pd
import pytest

import geoevent_nb as ge
from tests.config.exports import YARDS, comparison, export, processor, recording, sample

DRIVERS = pd.DataFrame({"truck": ["007"], "driver": ["Ada"]})
FENCES = ge.Geofences(YARDS, max_tracks=1000).select("Yards/.*")
JOIN = {"dataJoinFieldName": "truck", "eventJoinFieldName": "TRACK_ID", "fields": "driver"}
NEW_SHAPE = {"replaceGeometry": "false", "outputGeometryField": "area", "outputGeometryFieldTagged": "true"}
OVERLAYS = ("Difference-Creator", "Intersector", "Symmetric-Difference-Creator")
CASES = [
    (processor("NoOperation"), ge.NoOperation()),
    (
        processor(
            "FieldCalculator",
            expression="load / 2",
            resultDestination="Existing Field",
            existingFieldName="load",
            newFieldType="Boolean",
        ),
        ge.FieldCalculator("load / 2", "load"),
    ),
    (
        processor(
            "FieldCalculator-RegEx",
            targetFieldName="${id}",
            pattern="[1-9]",
            resultDestination="New Field",
            newFieldName="n",
            newFieldType="Long",
        ),
        ge.RegexCalculator("${id}", "[1-9]", "n", type="Long"),
    ),
    (
        processor("FieldReducer", fields="load, speed", eventDefinitionName="Less"),
        ge.FieldReducer(remove=["load", "speed"], definition="Less"),
    ),
    (
        processor(
            "GeoTagger",
            geofence="Yards/.*",
            spatialOperator="ENTER_ANY",
            geotagFieldName="yard",
            geotagFieldType="List",
            useCategory="true",
        ),
        ge.GeoTagger(FENCES, "enter", field="yard", format="list", include_category=True),
    ),
    (
        processor(
            "FieldEnricher-FeatureService",
            dataStoreName="portal",
            service="Fleet",
            layer=0,
            cacheRefreshTimeInterval=5,
            maxCacheSize=20,
            **JOIN,
        ),
        ge.FieldEnricher(DRIVERS, "truck", "TRACK_ID", "driver", cache_refresh="5min", max_records=20),
    ),
    (
        processor("FieldEnricher-File", dataSourceName="drivers.csv", **JOIN),
        ge.FileEnricher(DRIVERS, "truck", "TRACK_ID", "driver"),
    ),
    (
        processor(
            "IncidentDetector",
            openIncidentCondition=comparison("SPEED", ">=", "70"),
            closeIncidentCondition="",
            expiryTime=60,
            incidentType="PointInTime",
            alertType="Urgent",
            incidentName="Fast",
        ),
        ge.IncidentDetector(
            "SPEED >= '70'",
            expiry=60,
            incident_type="point_in_time",
            alert_type="urgent",
            incident_name="Fast",
        ),
    ),
    (
        processor("TrackGapDetector", gapDuration=30, detectionInterval=10, notificationMode="Continuous"),
        ge.TrackGapDetector(30, check_every=10, mode="continuous"),
    ),
    (
        processor("TrackIdleDetector", idleLimit=60, tolerance=50, keepFields="true"),
        ge.TrackIdleDetector(60, tolerance=50, keep_fields=True),
    ),
    (
        sample(
            "trackidle",
            "TrackIdle",
            idleLimit=60,
            keepfields="true",
            notificationMode="OnChange",
            outdefname="Idle",
        ),
        ge.TrackIdleDetector(60, keep_fields=True, definition="Idle"),
    ),
    (sample("updateOnly", "UpdateOnly"), ge.UpdateOnly()),
    (sample("updateOnly", "UpdateOnly", ClearCache="false"), ge.UpdateOnly()),
    (sample("polygon2pt", "Polygon2Pt"), ge.FeatureToPoint()),
    (
        sample("evc", "EVC", interval=1500, epi=3, filterType="maxPerInterval"),
        ge.EventVolumeController(1.5, 3),
    ),
    (sample("evc", "EVC", interval=1000, epi=3, filterType="byInterval"), ge.EventVolumeController(1, 1)),
    (
        processor(
            "MotionCalculator",
            distanceUnit="Miles",
            autoResetCache="false",
            resetTime="01:00:00",
            clearCache="true",
        ),
        ge.MotionCalculator(unit="miles"),
    ),
    (processor("EventVolumeController", interval=5, maxEventsPerInterval=2), ge.EventVolumeController(5, 2)),
    (
        processor(
            "EventJoiner",
            firstDefinition="A",
            firstJoinField="a",
            secondDefinition="B",
            secondJoinField="b",
            cacheSize=7,
            clearAfterJoin="false",
        ),
        ge.EventJoiner("A", "a", "B", "b", cache_size=7, clear_after_join=False),
    ),
    (
        processor("Buffer-Creator", bufferDistance="load * 2", unit="Meter", bufferwkid=102100, **NEW_SHAPE),
        ge.BufferCreator("load * 2", crs=102100, field="area", tag_as_geometry=True),
    ),
    (
        processor("ConvexHull-Creator", replaceGeometry="true", outputGeometryField="unused"),
        ge.ConvexHullCreator(),
    ),
    (processor("Envelope-Creator", **NEW_SHAPE), ge.EnvelopeCreator(field="area", tag_as_geometry=True)),
    (processor("FeatureToPoint", inputGeometryField="place"), ge.FeatureToPoint(geometry="place")),
    (processor("Simplifier"), ge.Simplifier()),
    *(
        (processor(name, geofence="Yards/.*"), getattr(ge, name.replace("-", ""))(FENCES))
        for name in OVERLAYS
    ),
    (processor("Union-Creator", geofences="Yards/.*"), ge.UnionCreator(FENCES)),
    (
        processor(
            "Buffer-Creator",
            bufferDistance=2,
            unit="Nautical_Mile",
            useSameProjection="true",
            bufferwkid=3857,
        ),
        ge.BufferCreator(2, unit="nautical_miles"),
    ),
    (processor("Projector", outwkid=3857), ge.Projector(3857)),
    (
        processor(
            "RangeFanProcessor",
            range=500,
            bearingSource="Event",
            bearingEvent="load",
            bearing=0,
            traversal=30,
            units="Feet",
        ),
        ge.RangeFanCalculator(500, "load", 30, unit="feet"),
    ),
    (
        processor(
            "BearingProcessor",
            osrc="geo",
            oGeoFld="place",
            dsrc="coord",
            dxFld="x",
            dyFld="y",
            newfld="b",
            generateGeo="false",
            wkidout=4326,
        ),
        ge.BearingCalculator("place", ("x", "y"), field="b"),
    ),
    (
        processor("AddXYZValues", xfield="lon", yfield="lat", geofield="GEOMETRY"),
        ge.AddXYZValues(x="lon", y="lat"),
    ),
]


def typed(node):
    table = ge.build_sheet(node).table.query("node == @node.name and parameter != 'Service'")
    return table[["parameter", "value"]].replace(node.name, "", regex=True).values.tolist()


@pytest.mark.parametrize(("xml", "expected"), CASES, ids=[type(expected).__name__ for _, expected in CASES])
def test_carried_over(tmp_path, xml, expected):
    config = ge.read_config(
        export(tmp_path, xml), geofences=YARDS, layers={"Fleet/0": DRIVERS, "drivers.csv": DRIVERS}
    )
    assert config.unsupported["reason"].tolist() == []
    node = config.services["S"].node("n0")
    assert type(node) is type(expected)
    assert typed(node) == typed(expected)


@pytest.mark.parametrize("source", ["event", "geodef", "coord"])
def test_the_sample_range_fan_starts_at_the_event(tmp_path, source):
    where = {"geosrc": source, "geoeventfld": "place", "xfield": "lon", "yfield": "lat"}
    sizes = {"rangeSource": "Event", "rangeEvent": "reach", "range": 1, "bearing": 0, "traversal": 30}
    fan = sample("geometry", "RangeFan", units="Meters", wkidbuffer=3857, wkidout=4326, **where, **sizes)
    fields = dict.fromkeys(["lon", "lat", "reach"], ("Double",)) | {"place": ("Geometry", "GEOMETRY")}
    config = ge.read_config(export(tmp_path, fan, definitions={"GPS": fields}))
    fixes = config.read_feed(recording(tmp_path, ['-117,34,1000,"-117,34"']), every="1s")
    bounds = ge.replay(config.services["S"], fixes).output.total_bounds
    assert bounds.round(3).tolist() == [-117.002, 34, -116.998, 34.007]


def sent(folder, nodes, fields, line, **options):
    """What a service sends for a line of text, whose input builds a point from `x` and `y` in the CRS `wkid`."""
    built = {"BuildGeometryFromFields": "true", "XGeometryField": "x", "YGeometryField": "y"}
    settings = {"ExistingFixedGeoEventDefinitionName": "GPS", "WKIDGeometryField": "wkid", **built}
    config = ge.read_config(
        export(folder, *nodes, inputs={"in": settings}, definitions={"GPS": fields}), **options
    )
    return ge.replay(config.services["S"], config.read_feed(recording(folder, [line]), every="1s")).output


PLACE = {"x": ("Double",), "y": ("Double",), "wkid": ("Long",), "place": ("Geometry", "GEOMETRY")}


@pytest.mark.parametrize("source", ["event", "coord"])
@pytest.mark.parametrize("line", ["-117,34,4326", "-13024380,4028802,102100"])
def test_the_sample_range_fan_starts_at_a_point_that_the_input_builds(tmp_path, source, line):
    where = {"geosrc": source, "xfield": "x", "yfield": "y", "wkidbuffer": 3857, "wkidout": 4326}
    fan = sample("geometry", "RangeFan", range=1000, bearing=0, traversal=30, units="Meters", **where)
    assert sent(tmp_path, [fan], PLACE, line).total_bounds.round(3).tolist() == [
        -117.002,
        34,
        -116.998,
        34.007,
    ]


@pytest.mark.parametrize(
    ("line", "wkid"),
    [("-117,34,-116,35", 4326), ("-117,34,-116,35", 3857), ("-13024380,4028802,-12913061,4163881", 3857)],
)
def test_the_sample_bearing_projects_its_line_and_not_its_coordinates(tmp_path, line, wkid):
    ends = {"osrc": "coord", "oxFld": "x", "oyFld": "y", "dsrc": "coord", "dxFld": "to_x", "dyFld": "to_y"}
    bearing = sample("bearing", "Bearing", generateGeo="true", wkidout=wkid, **ends)
    output = sent(tmp_path, [bearing], dict.fromkeys(["x", "y", "to_x", "to_y"], ("Double",)), line)
    assert output.crs == wkid and output["bearing"].round(2).tolist() == [39.34]
    assert output.to_crs(4326).total_bounds.round(3).tolist() == [-117, 34, -116, 35]


def test_the_sample_buffer_is_projected_and_comes_back_to_its_point(tmp_path):
    size = {"radiusSource": "Constant", "radius": 15000.0, "radiusEvent": "", "units": "Meters"}
    buffer = sample("geometry", "Buffer", wkidbuffer=3857, wkidout=4326, **size)
    circle = sent(tmp_path, [buffer], PLACE, "-13024380,4028802,3857")
    assert circle.total_bounds.round(3).tolist() == [-117.135, 33.888, -116.865, 34.112]
    centre = sent(tmp_path, [buffer, sample("polygon2pt", "Polygon2Pt")], PLACE, "-117,34,4326")
    assert centre.total_bounds.round(3).tolist() == [-117, 34, -117, 34]
    passed = sent(tmp_path, [buffer], PLACE, "-117,34,4326", pass_through=["n0"])
    assert passed.geom_type.tolist() == ["Point"]
