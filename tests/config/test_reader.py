import pickle

import pandas as pd
import pytest

import geoevent_nb as ge
from geoevent_nb.config import export as export_module
from geoevent_nb.service.settings import settings_of
from tests.builders import values
from tests.config.exports import YARDS, comparison, export, processor, recording, sample

CUSTOM = processor("Scrambler", "com.example", apiKey="hunter2")


def replayed(folder, *nodes, definitions=None, **options):
    config = ge.read_config(export(folder, *nodes, definitions=definitions), **options)
    return ge.replay(config.services["S"], config.read_feed(recording(folder)))


def logical(operator, *parts):
    return f'<logicalCondition operator="{operator}">{"".join(parts)}</logicalCondition>'


def spatial(operator, fences="Yards/.*"):
    return f'<spatialCondition operand="GEOMETRY" operator="{operator}" geofence="{fences}"/>'


@pytest.mark.parametrize(
    ("condition", "passing"),
    [
        (comparison("SPEED", ">=", " 10 "), [0]),
        (comparison("id", "=", "7"), []),
        (comparison("id", "=", "O'Hare"), [1]),
        (comparison("id", "=", "x' OR '1' = '1"), []),
        (comparison("load", "IN", "3, 12"), [0, 1]),
        (comparison("id", "MATCHES", r"\d+"), [0, 2]),
        (comparison("speed", "ISNULL"), [1]),
        (comparison("order", "EXISTS"), []),
        (comparison("speed", ">", "${load}"), [0]),
        (comparison("seen", ">", "1714550401000"), [2]),
        (comparison("$RECEIVED_TIME", "<", "2024-05-01T08:00:01Z"), [0]),
        (logical("", comparison("$DEFINITION_NAME", "=", "GPS")), [0, 1, 2]),
        (logical("NOT", comparison("load", "ISNULL")), [0, 1]),
        (
            logical("OR", comparison("load", "=", "12"), logical("AND", spatial("INSIDE"), spatial("ENTER"))),
            [0, 1],
        ),
        (spatial("INSIDE", "Yards/N.*"), [1]),
        (spatial("OUTSIDE_ALL"), [2]),
        (spatial("EXIT"), [2]),
    ],
)
def test_conditions(tmp_path, condition, passing):
    assert replayed(tmp_path, f"<filter>{condition}</filter>", geofences=YARDS).sources().tolist() == passing


def test_a_mapper_makes_the_target_definition(tmp_path):
    alert = {"note": ("String",), "when": ("Long",), "who": ("String", "TRACK_ID"), "half": ("Short",)}
    mapper = processor(
        "FieldMapper",
        outputGeoEventDefinition="Alert",
        inputFields="\n  replace(id, ',', ')'),seen,min(load, 10) / 2,\n",
        outputFields="who,when,half,note",
    )
    output = replayed(tmp_path, mapper, definitions={"Alert": alert}).output
    made = ge.definition_of(output)
    assert (made.name, dict(made.tags)) == ("Alert", {"TRACK_ID": "who"})
    assert list(made.fields.items()) == [(field, kind) for field, (kind, *_) in alert.items()]
    assert values(output.iloc[1, :4]) == [None, 1714550401000, "O'Hare", 5]


def test_the_harbor_export_holds_the_mistake():
    config = ge.read_config(ge.datasets.harbor_export(), geofences=ge.datasets.counties())
    service = config.services["County exits"]
    alerts = ge.replay(service, ge.datasets.harbor()).output
    assert (len(alerts), alerts["message"].isna().sum()) == (99, 39)
    assert settings_of(service.node("Name the county"))["max_tracks"] == 1000
    assert config.unsupported[["service", "node"]].values.tolist() == [["Speed watch", "Quiet period"]]


def test_repr_rebuilds_an_imported_service():
    counties, ships = ge.datasets.counties(), ge.datasets.harbor()[:2000]
    service = ge.read_config(ge.datasets.harbor_export(), geofences=counties).services["County exits"]
    expected = ge.replay(service, ships).output
    for twin in (eval(repr(service), {"ge": ge, "counties": counties}), pickle.loads(pickle.dumps(service))):
        pd.testing.assert_frame_equal(ge.replay(twin, ships).output, expected)


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        (CUSTOM, "com.example/Scrambler/10.3.1 is a custom processor"),
        (processor("NoOperation", "com.example"), "custom processor"),
        (processor("FieldReducer", fields="load", token="hunter2"), "not understood: 'token'"),
        (processor("FieldReducer"), "'fields' is missing"),
        (processor("FieldCalculator", expression="1 +", resultDestination="New Field"), "ends too soon"),
        (processor("FieldMapper", outputGeoEventDefinition="Gone"), "'Gone' is not in the export"),
        (
            processor(
                "FieldEnricher-FeatureService", service="Fleet", layer=0, dataJoinFieldName="a", fields="b"
            ),
            "layers={'Fleet/0': table}",
        ),
        (processor("EventVolumeController", interval="hunter2"), "'interval' is not a number"),
        (f"<filter>{comparison('id', 'SOUNDS LIKE', 'a')}</filter>", "'SOUNDS LIKE'"),
        (f"<filter>{spatial('OUTSIDE')}</filter>", "ANY or ALL"),
        ("<filter>" + "<logicalCondition>" * 2000 + "</logicalCondition>" * 2000 + "</filter>", "nested"),
        ("<teleporter/>", "neither a filter nor a processor"),
    ],
    ids=lambda value: value[:40],
)
def test_what_is_not_understood_is_a_placeholder(tmp_path, node, reason):
    config = ge.read_config(export(tmp_path, node), geofences=YARDS)
    service, trucks = config.services["S"], config.read_feed(recording(tmp_path))
    [row] = config.unsupported.to_dict("records")
    assert row["node"] == "n0" and reason in row["reason"]
    with pytest.raises(ValueError, match=r"n0: .*stand_ins=.*pass_through=") as raised:
        ge.replay(service, trucks)
    with pytest.raises(ValueError, match="not carried over"):
        service.process(next(ge.events(trucks)))
    shown = [
        row,
        raised.value,
        config,
        config._repr_html_(),
        service,
        service._repr_svg_(),
        ge.build_sheet(service),
    ]
    assert "hunter2" not in str(shown)


@pytest.mark.parametrize("wanted", [True, "n0", ["Scrambler"]])
def test_pass_through(tmp_path, wanted):
    run = replayed(tmp_path, CUSTOM, pass_through=wanted)
    assert len(run.output) == run.summary().loc["n0", "passed through"] == 3


@pytest.mark.parametrize(
    ("options", "sent"),
    [
        ({}, 2),
        ({"pass_through": True}, 2),
        ({"pass_through": ["n0"]}, 3),
        ({"pass_through": "EVCProcessor"}, 3),
        ({"stand_ins": {"EVCProcessor": ge.Filter("load = 3")}}, 1),
    ],
)
def test_a_sample_runs_unless_it_is_named(tmp_path, options, sent):
    assert len(replayed(tmp_path, sample("evc", "EVC", interval=60_000), **options).output) == sent


def test_a_stand_in_replaces_a_supported_node_and_pass_through_does_not(tmp_path):
    heavy = f"<filter>{comparison('load', '>', '10')}</filter>"
    assert replayed(tmp_path, heavy, stand_ins={"n0": ge.Filter("load < 10")}).sources().tolist() == [0]
    assert replayed(tmp_path, heavy, pass_through=["n0"]).sources().tolist() == [1]


def test_one_stand_in_serves_every_node_of_its_processor(tmp_path):
    double = ge.FieldCalculator("load * 2", "load") | ge.Filter("load > 0", name="kept")
    run = replayed(tmp_path, CUSTOM, CUSTOM, stand_ins={"Scrambler": double})
    assert values(run.output["load"]) == [12, 48]
    assert "n1: kept" in run.summary().index and double.node("kept").name == "kept"


def test_a_misspelled_stand_in(tmp_path):
    with pytest.raises(ValueError, match="Did you mean 'Scrambler'"):
        ge.read_config(export(tmp_path, CUSTOM), stand_ins={"Scramble": ge.NoOperation()})


@pytest.mark.parametrize(
    ("fences", "message"), [(None, "none were given"), ({"Depots": YARDS}, "selects no geofence")]
)
def test_missing_fences_stop_a_replay_and_not_the_import(tmp_path, fences, message):
    config = ge.read_config(export(tmp_path, f"<filter>{spatial('EXIT')}</filter>"), geofences=fences)
    service, trucks = config.services["S"], config.read_feed(recording(tmp_path))
    assert config.unsupported.empty and "EXIT ANY Yards/.*" in str(ge.build_sheet(service))
    with pytest.raises(ValueError, match=f"n0: .*{message}"):
        ge.replay(service, trucks)
    with pytest.raises(ValueError, match=message):
        service.process(next(ge.events(trucks)))


def test_fences_from_several_sources(tmp_path):
    fences = {"Yards": YARDS.frame[:1], "Depots": YARDS.frame[1:].to_crs(3857)}
    run = replayed(tmp_path, f"<filter>{spatial('INSIDE', 'Depots/.*')}</filter>", geofences=fences)
    assert run.sources().tolist() == [0]


def test_an_event_goes_in_by_one_input(tmp_path):
    same = {"ExistingGeoEventDefinitionName": "GPS"}
    flow = [("tcp", "out"), ("rest", "out"), ("any", "out")]
    config = ge.read_config(export(tmp_path, flow=flow, inputs={"any": {}, "tcp": same, "rest": same}))
    trucks = config.read_feed(recording(tmp_path), "rest")
    for feeds, taker in [(trucks, "rest"), ({"GPS": trucks}, "tcp"), ({"Other": trucks}, "any")]:
        run = ge.replay(config.services["S"], feeds)
        assert run.summary().query("sent > 0")["sent"].to_dict() == {taker: 3}
        assert ge.definition_of(run.output).name == ("Other" if taker == "any" else "GPS")


def test_a_feed_that_no_input_takes(tmp_path):
    config = ge.read_config(export(tmp_path))
    with pytest.raises(ValueError, match="takes a feed named 'Vans'"):
        ge.replay(config.services["S"], {"Vans": config.read_feed(recording(tmp_path))})


@pytest.mark.parametrize(
    ("flow", "reason", "opens"),
    [
        ([("in", "out"), ("in", "n0")], "no path from an input to an output", True),
        ([("in", "n0"), ("n0", "n0"), ("n0", "out")], "circle", False),
        ([("in", "nowhere")], "not in it", False),
    ],
)
def test_a_broken_flow(tmp_path, flow, reason, opens):
    config = ge.read_config(export(tmp_path, processor("NoOperation"), flow=flow))
    assert reason in config.unsupported["reason"].item() and ("S" in config.services) == opens


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<!DOCTYPE t [<!ENTITY a "aa">]><template>&a;</template>', "entities"),
        ("<template><geoEventServices>", "not well-formed XML.*line 1"),
        ("", "not well-formed"),
        ("<kml/>", "holds no GeoEvent service"),
        (None, "Cannot open"),
        ("<template>" + " " * 2**20 + "</template>", "is over 1 MB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_is_no_export(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(export_module, "MOST_BYTES", 2**20)
    if content is not None:
        (tmp_path / "export.xml").write_text(content)
    with pytest.raises(ValueError, match=message):
        ge.read_config(tmp_path / "export.xml")


def test_a_misspelled_service(tmp_path):
    with pytest.raises(KeyError, match="Did you mean 'County exits'"):
        ge.read_config(ge.datasets.harbor_export()).services["county exit"]


def test_several_sets_of_fences_become_one_with_their_time_extents(tmp_path):
    docks = YARDS.frame.drop(columns="category").to_crs(3857).assign(until="2024-05-01T08:00:01Z")
    docks = ge.Geofences(docks, category="Docks", end_field="until")
    tagger = processor("GeoTagger", geofence=".*/.*", spatialOperator="INSIDE")
    for given in ([YARDS, docks], {"Yards": YARDS, "Docks": docks}):
        config = ge.read_config(export(tmp_path, tagger), geofences=given)
        tags = ge.replay(config.services["S"], config.read_feed(recording(tmp_path))).output["GeoTags"]
        assert tags.dropna().tolist() == ["Yards/South,Docks/South", "Yards/North"]


def test_fences_keep_their_scheduled_replacements(tmp_path):
    yards = ge.Geofences(YARDS.frame)
    yards.replace(YARDS.frame.assign(name=["Top", "Bottom"]), at="2024-05-01T08:00:01Z")
    docks = ge.Geofences(YARDS.frame.assign(category="Docks"))
    tagger = processor("GeoTagger", geofence="Yards/.*", spatialOperator="INSIDE")
    for given in (yards, {"Yards": yards}, [docks, yards]):
        config = ge.read_config(export(tmp_path, tagger), geofences=given)
        tags = ge.replay(config.services["S"], config.read_feed(recording(tmp_path))).output["GeoTags"]
        assert tags.dropna().tolist() == ["Yards/South", "Yards/Top"]


@pytest.mark.parametrize("by_category", [False, True])
def test_the_geofences_can_be_geojson_in_memory(by_category):
    counties, export = ge.datasets.counties(), ge.datasets.harbor_export()
    geojson = counties.frame.__geo_interface__
    given = {counties.frame["category"].iloc[0]: geojson} if by_category else geojson
    configs = (ge.read_config(export, geofences=each) for each in (given, counties))
    ours, usual = (ge.replay(each.services["County exits"], ge.datasets.harbor()).output for each in configs)
    assert len(ours) > 0 and ours.equals(usual)
