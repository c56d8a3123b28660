import re

import geopandas as gpd
import pandas as pd
import pytest
import shapely

import geoevent_nb as ge
from tests.builders import at, feed
from tests.config.administrator import assert_rebuilt
from tests.config.exports import YARDS, component, export, processor


class Mine(ge.Processor):
    def handle(self, event):
        yield event


def test_settings_are_in_the_managers_names_and_units():
    gps = ge.Input("GPS") | ge.EventVolumeController("2min", name="Thin out")
    sheet = ge.build_sheet(ge.Service({"fast": gps | ge.Filter("speed BETWEEN 65 AND 90")}, name="Fleet"))
    rows = sheet.table.values.tolist()
    assert ["Thin out", "Event Volume Controller", "Input", "Interval (seconds)", "120"] in rows
    assert rows[-1][:3] == ["fast", "Output", "Filter"]
    assert str(sheet).startswith("Build sheet for Fleet") and sheet.warnings == []


def test_a_feed_settles_whether_a_field_is_new():
    calculator = ge.FieldCalculator("speed * 1.6", "kmh")
    settings = ge.build_sheet(calculator, feed(speed=[1])).table.set_index("parameter")["value"]
    assert (settings["Target Field"], settings["New Field Type"]) == ("New Field", "Double")


@pytest.mark.parametrize(
    ("node", "warning"),
    [
        (ge.EveryNth(3), "EveryNth: "),
        (ge.OrphanDetector(), "OrphanDetector: "),
        (Mine(), "custom processor"),
        (ge.Filter("speed * 2 > 10"), "Field Calculator first"),
        (ge.IncidentDetector("id LIKE 'T%'"), "MATCHES"),
    ],
)
def test_what_the_server_cannot_do(node, warning):
    assert warning in ge.build_sheet(node).warnings[0]


@pytest.mark.parametrize("feeds", [[], [feed("A", v=[1]), feed("B", v=[1])]], ids=["alone", "with feeds"])
def test_a_join_on_a_managed_definition(feeds):
    def warnings(first):
        joined = ge.merge(first, ge.Input("B")) | ge.EventJoiner("A", "id", "B", "id")
        return ge.build_sheet(joined, *feeds).warnings

    reduced = ge.Input("A") | ge.FieldReducer(remove="v") | ge.Filter("1 = 1")
    [warning] = warnings(reduced)
    assert "cannot join A" in warning
    assert warnings(reduced | ge.FieldMapper(definition="A")) == []


def test_text_stays_text():
    page = ge.build_sheet(ge.Filter("id = '<script>'", name="<b>"))._repr_html_()
    assert "&lt;script&gt;" in page and "<script>" not in page and "<b>" not in page


def settings(sheet, node):
    return dict(sheet.table.query("node == @node")[["parameter", "value"]].values.tolist())


def test_a_list_and_the_new_processors():
    chain = (
        ge.Filter("'A' = ANY(zones)")
        | ge.FieldSplitter("zones")
        | ge.UpdateOnly()
        | ge.MessageFormatter("${id}")
    )
    sheet = ge.build_sheet(chain)
    assert settings(sheet, "FieldSplitter")["Field to Split"] == "zones"
    assert settings(sheet, "output")["Message"] == "${id}"
    advice = ["Test them by index", "FieldSplitter, UpdateOnly: This is an add-on", "childIndex"]
    assert all(words in warning for words, warning in zip(advice, sheet.warnings, strict=True))


@pytest.mark.parametrize("month", ["January", "July"])
def test_the_recipe_for_local_time_gives_the_local_hour_and_day(month):
    evening = ge.Filter("EXTRACT(HOUR FROM due AT TIME ZONE 'America/Chicago') >= 18")
    [warning] = ge.build_sheet(evening, feed(due=[at(0)])).warnings
    offset = re.search(rf"(-\d+) in {month}", warning)[1]
    hour, day = re.search(
        r"hour is (.*), and the day is (.*), with", warning.replace("OFFSET", offset)
    ).groups()
    times = pd.date_range(f"1 {month} 2024", periods=40, freq="5h", tz="America/Chicago")
    output = (ge.FieldCalculator(hour, "hour") | ge.FieldCalculator(day, "day")).process_batch(
        feed(due=times)
    )
    assert (
        output["hour"].tolist() == times.hour.tolist()
        and output["day"].tolist() == (times.day_of_week + 1).tolist()
    )


def test_a_mapper_has_its_source_and_does_not_convert_dates():
    mapping = {"when": "time", "due": "note", "text": "toString(time)", "same": "time"}
    mapper = ge.FieldMapper(
        mapping, types={"when": "String", "due": "Date", "text": "String", "same": "Date"}
    )
    sheet = ge.build_sheet(mapper, feed("GPS", time=[at(0)], note=["2024-05-01"]))
    assert settings(sheet, "FieldMapper")["Source GeoEvent Definition"] == "GPS"
    assert list(settings(sheet, "FieldMapper").values())[2:] == [
        "toString(time)",
        "toDate(note)",
        "toString(time)",
        "time",
    ]
    assert "does not convert" in sheet.warnings[0]
    unfed = ge.build_sheet(ge.FieldReducer(remove="v", definition="Less") | mapper)
    assert settings(unfed, "FieldMapper")["Source GeoEvent Definition"] == "Less"
    assert "were not checked" in str(unfed)


def test_a_layers_address_is_split_as_the_manager_asks():
    layer = ge.FeatureLayer(
        "http://127.0.0.1:1/server/rest/services/Fleet/Drivers/FeatureServer/2", token="hunter2"
    )
    sheet = ge.build_sheet(ge.FieldEnricher(layer, "truck", "id", "driver"))
    where = list(settings(sheet, "FieldEnricher").values())[:4]
    assert where == ["one to http://127.0.0.1:1/server", "Fleet", "Drivers", "2"] and "hunter2" not in str(
        sheet
    )


@pytest.mark.parametrize("layers", [{}, {"Fleet/0": pd.DataFrame({"truck": ["1"], "driver": ["Ada"]})}])
def test_an_imported_enricher_has_its_connection_with_or_without_the_layer(tmp_path, layers):
    where = {"dataStoreName": "portal", "folder": "Transit", "service": "Fleet", "layer": "0"}
    enricher = processor("FieldEnricher-FeatureService", dataJoinFieldName="truck", fields="driver", **where)
    sheet = ge.build_sheet(ge.read_config(export(tmp_path, enricher), layers=layers).services["S"])
    shown = list(settings(sheet, "n0").values())
    assert shown[:4] == list(where.values()) and {"truck", "driver"} <= set(shown)
    assert "Publish as" not in str(sheet)
    for table in layers.values():
        assert "Publish as" in str(ge.build_sheet(ge.FieldEnricher(table, "truck", "id", "driver")))


def test_what_may_be_secret_is_there_by_name_alone(tmp_path):
    custom = processor("Scrambler", "com.example", service="hunter2", apiKey="hunter2", unset="")
    connector = component(
        "transport", "HTTP", httpMethod="POST", clientURL="http://127.0.0.1/?key=hunter2", headers=""
    )
    service = ge.read_config(export(tmp_path, custom, connector=connector)).services["S"]
    sheet, hidden = ge.build_sheet(service), "(not shown: copy it from the server)"
    assert settings(sheet, "n0") == {"service": hidden, "apiKey": hidden, "unset": ""}
    assert settings(sheet, "in")["password"] == hidden
    expected = {
        "Connector": "A connector",
        "HTTP Method": "POST",
        "clientURL": hidden,
        "Left empty": "headers",
    }
    assert settings(sheet, "out") == expected and "hunter2" not in str(sheet) + sheet._repr_html_()
    again = ge.read_config(tmp_path / "export.xml").services["S"]
    assert "secret were not compared" in str(ge.build_sheet(again, since=service))


def test_a_users_processor_has_its_numbers_and_hides_its_text():
    class Caller(Mine):
        def __init__(self, limit, key):
            self.limit, self.key = limit, key

    assert settings(ge.build_sheet(Caller(5, "hunter2")), "Caller") == {"limit": "5", "key": "(not shown)"}


def test_two_sets_of_fences_in_one_category_are_filed_apart():
    stay = ge.IncidentDetector(
        ge.spatial("inside", YARDS), ge.spatial("outside", YARDS.buffer("25m"), match="all")
    )
    sheet = ge.build_sheet(ge.GeoTagger(YARDS.select("North")) | stay | ge.Intersector(YARDS.buffer("25m")))
    incident = settings(sheet, "IncidentDetector")
    assert incident["Opening Condition"] == "INSIDE ANY Yards/.*"
    assert incident["Closing Condition"] == "OUTSIDE ALL Yards buffer 25m/North|South"
    assert settings(sheet, "GeoTagger")["Geofence(s)"] == "Yards/North"
    assert settings(sheet, "Intersector")["Geofence"] == "Yards buffer 25m/North|South"
    assert settings(sheet, "Yards buffer 25m")["Import"] == "geofences/Yards buffer 25m.geojson"
    bare = YARDS.frame.drop(columns="category")
    sheet = ge.build_sheet(ge.GeoTagger(bare[:1]) | ge.GeoTagger(bare[1:]) | ge.GeoTagger(bare[:1]))
    patterns = sheet.table.query("parameter == 'Geofence(s)'")["value"].tolist()
    assert patterns == ["Geofences/.*", "Geofences 2/.*", "Geofences/.*"]


def test_only_what_changes():
    old = ge.Filter("v > 1", name="a") | ge.EventVolumeController(60, name="b") | ge.NoOperation(name="c")
    new = ge.EventVolumeController(30, name="b") | ge.Filter("v > 2", name="c") | ge.EveryNth(2, name="d")
    sheet = ge.build_sheet(new, since=old)
    assert sheet.table[["change", "node", "parameter", "was", "value"]].values.tolist() == [
        ["remove", "a", "", "", ""],
        ["change", "b", "Connect from", "a", "the input"],
        ["change", "b", "Interval (seconds)", "60", "30"],
        ["change", "c", "Processor", "No Operation", "Filter"],
        ["change", "c", "Conditions", "", "v > 2"],
        ["add", "d", "n", "", "2"],
        ["change", "output", "Connect from", "c", "d"],
    ]
    assert [warning[:2] for warning in sheet.warnings] == ["d:"]
    same = ge.build_sheet(new, since=new)
    assert same.table.empty and same.warnings == [] and "nothing to change" in str(same)


def test_a_change_to_the_fences_or_to_the_servers_settings():
    old = ge.GeoTagger(ge.Geofences(YARDS, first_event_triggers_exit=True, max_tracks=1000), "exit")
    table = ge.build_sheet(ge.GeoTagger(YARDS.buffer(25), "exit"), since=old).table
    assert table.query("change == 'change'")[["parameter", "was", "value"]].values.tolist() == [
        ["Geofence(s)", "Yards/.*", "Yards buffer 25/North|South"],
        ["First GeoEvent triggers Exit", "Yes", "No"],
        ["maxCacheSize", "1000", "more than there are tracks"],
    ]
    assert set(table.query("change == 'add'")["node"]) == {"Yards buffer 25"}


def test_the_changes_of_a_fix_to_an_export():
    ships = ge.datasets.harbor()
    service = ge.read_config(ge.datasets.harbor_export(), geofences=ge.datasets.counties()).services[
        "County exits"
    ]
    sheet = ge.build_sheet(ge.lint(service, ships)[0].fixed, ships, since=service)
    assert set(sheet.table["parameter"]) == {"Connect from", "Conditions"}


def changed(sheet):
    return sheet.table[["change", "node", "parameter"]].drop_duplicates().values.tolist()


@pytest.fixture(scope="module")
def harbor():
    return ge.datasets.harbor().head(3000), ge.datasets.counties()


def exits(counties, **options):
    return ge.read_config(ge.datasets.harbor_export(), geofences=counties, **options).services["County exits"]


@pytest.mark.parametrize("outputs", [False, True])
def test_what_a_pasted_fix_does_not_know_is_no_change(harbor, outputs):
    ships, counties = harbor
    service = exits(counties, outputs=outputs)
    pasted = eval(repr(ge.lint(service, ships)[0].fixed), {"ge": ge, "counties": counties})
    for feeds in ([], [ships]):
        table = ge.build_sheet(pasted, *feeds, since=service).table
        assert sorted(table["parameter"]) == ["Conditions", *["Connect from"] * 3]


@pytest.mark.parametrize("had_outputs", [False, True])
def test_a_stand_in_for_an_output_changes_its_message(harbor, had_outputs):
    trial = exits(harbor[1], outputs=True, stand_ins={"exit-alerts": ge.MessageFormatter("${MMSI} has left")})
    sheet = ge.build_sheet(trial, since=exits(harbor[1], outputs=had_outputs))
    assert changed(sheet) == [["change", "exit-alerts", "Message"]]


def test_a_buffered_selection_is_imported_and_chosen_alone(harbor, tmp_path):
    near = ge.Filter(ge.spatial("inside", harbor[1].select("Richmond").buffer("500m")))
    sheet = assert_rebuilt(near, harbor[0], folder=tmp_path)
    assert settings(sheet, "Filter") == {"Conditions": "INSIDE ANY Counties buffer 500m/Richmond"}


def test_a_choices_order():
    def choice(*labels):
        chosen = ge.Choice({label: f"v > {len(label)}" for label in labels})
        return ge.Service({"bb": chosen["bb"]})

    swapped = ge.build_sheet(choice("ccc", "bb"), since=choice("bb", "ccc")).table
    assert swapped[["parameter", "value"]].values.tolist() == [["Order", "ccc, bb"]]
    assert changed(ge.build_sheet(choice("bb"), since=choice("ccc", "bb"))) == [
        ["change", "Choice", "When: ccc"]
    ]
    assert "Order" in str(ge.build_sheet(choice("ccc", "bb"), since=choice("bb")))


@pytest.mark.parametrize(
    "old",
    ["time < CURRENT_TIMESTAMP - INTERVAL '{}' MINUTE", "CURRENT_TIMESTAMP > time + INTERVAL '{}' MINUTE"],
)
def test_the_age_at_which_rows_are_deleted(old):
    before, after = (ge.UpdateFeature(delete_where=old.format(age), delete_every=20) for age in (10, 30))
    assert settings(ge.build_sheet(after), "output")["Time Field in Feature Class"] == "time"
    table = ge.build_sheet(after, since=before).table
    assert table[["parameter", "was", "value"]].values.tolist() == [
        ["Maximum Feature Age (minutes)", "10", "30"]
    ]


@pytest.mark.parametrize("definitions", [{}, {"in": {}}], ids=["known events", "unknown events"])
def test_a_geotagger_that_writes_to_an_existing_field(tmp_path, definitions):
    where = {"geofence": "Yards/.*", "spatialOperator": "INSIDE", "existingFieldName": "id"}
    path = export(
        tmp_path, processor("GeoTagger", resultDestination="Existing Field", **where), inputs=definitions
    )
    shown = settings(ge.build_sheet(ge.read_config(path).services["S"]), "n0")
    assert (shown["Target Field"], shown["Existing Field Name"]) == ("Existing Field", "id")


def test_an_unnamed_filter_above_another_is_one_to_add_and_one_to_rewire():
    sheet = ge.build_sheet(ge.Filter("a > 1") | ge.Filter("b > 2"), since=ge.Filter("b > 2"))
    assert changed(sheet) == [["add", "Filter_2", "Conditions"], ["change", "Filter", "Connect from"]]


def test_an_edited_table_is_a_change():
    old, new = (ge.FileEnricher(pd.DataFrame({"k": ["T1"], "v": [v]}), "k", "id", "v") for v in (1, 2))
    assert changed(ge.build_sheet(new, since=old)) == [["change", "FileEnricher.csv", "Fingerprint"]]


def test_a_pattern_is_given_once():
    boxes = [shapely.box(at / 100, 0, at / 100 + 0.005, 0.005) for at in range(52)]
    berths = ge.Geofences(
        gpd.GeoDataFrame({"name": [f"B{at}" for at in range(52)]}, geometry=boxes, crs=4326)
    )
    each = [berths.select(name) for name in berths.frame["name"]]
    stays = (
        ge.IncidentDetector(ge.spatial("inside", one), ge.spatial("outside", one.buffer("50m")))
        for one in each
    )
    sheet = ge.build_sheet(ge.merge(*(stay | ge.Filter("status = 'Started'") for stay in stays)))
    text = str(sheet)
    assert len(text.splitlines()) < 100 and sheet.warnings == []
    assert text.count("(Incident Detector)") == 1 and "OUTSIDE ALL Geofences buffer 50m/{B}" in text
    assert re.search(r"IncidentDetector_52 +B51 +Filter_52", text)


@pytest.mark.parametrize("enricher", [ge.FieldEnricher, ge.FileEnricher])
def test_existing_fields_have_no_new_definition(enricher):
    with pytest.raises(ValueError, match=r"no setting for its name.*FieldMapper\(definition='X'\)"):
        enricher(pd.DataFrame({"k": ["T1"], "v": [1]}), "k", "id", "v", target="existing", definition="X")


@pytest.mark.parametrize(
    ("expression", "safe"),
    [
        ("30 * 24 * 60 * 60 * 1000", "2592000000"),
        ("time - -(60 * 60 * 80 * 10000) / 2", "time - -2880000000 / 2"),
        ("'at ' + (count + 1) * 1000", "'at ' + (toLong(count) + 1) * 1000"),
        ("24 * 60 * 60 * 1000 + count * 2", None),
        ("30.0 * 24 * 60 * 60 * 1000 + big * 1000", None),
    ],
)
def test_arithmetic_that_overflows_on_the_server(expression, safe):
    events = feed(time=[at(0)], count=pd.array([2_000_000_000], "Int32"), big=[2**40])
    sheet = ge.build_sheet(ge.FieldCalculator(expression, "x"), events)
    typed = settings(sheet, "FieldCalculator")["Expression"]
    assert typed == (safe or expression) and ("32-bit arithmetic overflows" in str(sheet)) == bool(safe)
    assert (
        len({ge.FieldCalculator(each, "x").process_batch(events)["x"].item() for each in (typed, expression)})
        == 1
    )
