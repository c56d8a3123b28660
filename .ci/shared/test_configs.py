"""Real exports from GeoEvent Server 10.2 and 10.3."""

import re
from pathlib import Path
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geoevent_nb as ge
from geoevent_nb.config.export import fence_categories, open_export
from geoevent_nb.config.properties import WITHHELD
from geoevent_nb.model import labels
from tests.config.administrator import Connector, assert_rebuilt, sent

FILES = Path(__file__).resolve().parents[3] / "shared" / "files"
ROUTES, BUOYS, CAP = (
    FILES / "configs" / name
    for name in ("route-monitor_10.2.2.xml", "metar-buoy_10.3.1.xml", "cap-service.ges")
)


@pytest.mark.parametrize(
    ("path", "count"), [(ROUTES, 7), (BUOYS, 2), (CAP, 1)], ids=["routes", "buoys", "cap"]
)
def test_every_service_opens_and_only_custom_processors_are_placeholders(path, count):
    config = ge.read_config(path)
    assert len(config.services) == count
    custom = []
    for element in ElementTree.parse(path).iter("geoEventService"):
        service = config.services[element.get("name")]
        picture = "".join(ElementTree.fromstring(service._repr_svg_()).itertext())
        sheet = ge.build_sheet(service).table
        for node in element.iter("node"):
            label = node.get("label", node.get("name"))
            assert service.node(label).name == label and label[:12] in picture and label in set(sheet["node"])
            processor = node.find("processor")
            if processor is not None and not re.match(
                r"com.esri.ges.processor/|.*/UpdateOnly", processor.get("uri")
            ):
                custom.append([service.name, label])
        assert set(service._graph.outputs) == {e.get("label", e.get("ref")) for e in element.iter("output")}
    assert sorted(config.unsupported[["service", "node"]].values.tolist()) == sorted(custom)


def words(text):
    return re.sub(r"[\W_]", "", {"true": "yes", "false": "no"}.get(text.strip(), text)).casefold()


@pytest.mark.parametrize("outputs", [False, True])
@pytest.mark.parametrize("path", [ROUTES, BUOYS, CAP], ids=["routes", "buoys", "cap"])
def test_every_property_is_on_the_sheet_and_no_address_or_custom_value_is(path, outputs):
    root, config = ElementTree.parse(path), ge.read_config(path, outputs=outputs)
    for service in root.iter("geoEventService"):
        table = ge.build_sheet(config.services[service.get("name")]).table
        for part in (each for kind in ("input", "node", "output") for each in service.iter(kind)):
            label = part.get("label", part.get("name", part.get("ref")))
            rows = table[
                (table["node"] == label) & ((table["processor"] == "Output") == (part.tag == "output"))
            ]
            shown, text = (
                dict(rows[["parameter", "value"]].values),
                words(" ".join(map(words, rows.values[:, 3:].flat))),
            )
            is_custom = label in set(config.unsupported.query("processor != 'Output'")["node"])
            owner = (
                part
                if part.tag == "node"
                else root.find(f"{part.tag}s/{part.tag}[@name='{part.get('ref')}']")
            )
            for each in () if owner is None else owner.iter("property"):
                name, value = each.get("name"), (each.text or "").strip()
                if value and (is_custom or re.search(r"(?i)^host|url$|^uri$|password|username", name)):
                    assert shown[name] == WITHHELD
                elif value and shown.get(name) != WITHHELD:
                    pieces = re.findall(r'(?:operand|value|geofence)="([^"]*)"', value) or value.split(",")
                    assert all(words(piece) in text for piece in pieces), (label, name)
                elif is_custom:
                    assert name in shown


def test_the_buoy_service_builds_its_date(tmp_path):
    config = ge.read_config(BUOYS, outputs=True)
    report = "44065,40.37,-73.7,2020,6,3,7,50" + ",1" * 14 + ',"-73.7,40.37"\n'
    (tmp_path / "buoys.csv").write_text(report * 2)  # Update Only drops the second.
    buoys = config.read_feed(
        tmp_path / "buoys.csv",
        "buoy-regexText-in",
        definition="BUOY-incoming",
        every="1s",
        start="2020-06-03T08:00Z",
    )
    run = ge.replay(config.services["BUOY"], buoys)
    output = run.output
    assert run.cache("buoy-fs-out")["stationid"].tolist() == ["44065"]
    assert output["observationdate"].item() == pd.Timestamp("2020-06-03T07:50Z")
    assert dict(ge.definition_of(output).fields) == dict(config.definitions["BUOY"].fields)
    assert output.geometry.item() == shapely.Point(-73.7, 40.37)


def test_the_vehicle_service_raises_its_incidents(tmp_path):
    areas = {"DangerousArea": shapely.box(1, 0, 2, 1), "AutoArrival": shapely.box(8, 8, 9, 9)}
    fences = {
        name: gpd.GeoDataFrame({"name": ["A"]}, geometry=[area], crs=4326) for name, area in areas.items()
    }
    config = ge.read_config(ROUTES, geofences=fences, pass_through=True, outputs=True)
    rows = [(0.5, 75, "Off"), (0.5, 70, "Off"), (1.5, 20, "Off"), (0.5, 20, "On")]
    (tmp_path / "vans.csv").write_text(
        "".join(
            f'2024-05-01T08:0{minute}:00Z,"{x},0.5",d1,phone,Van 1,,,,,,,{speed},{panic},,,,\n'
            for minute, (x, speed, panic) in enumerate(rows)
        )
    )
    vans = config.read_feed(tmp_path / "vans.csv", "route-vehicles-tcp-text-in")
    run = ge.replay(config.services["route-vehicle-update-service"], vans)
    alerts = run["route-alerts-out"]
    assert len(run.cache("route-alerts-out")) == 3 and len(run.cache("route-vehicles-out")) == 1
    story = alerts.groupby("name")["status"].agg(list).to_dict()
    assert story["SpeedingMonitor"] == ["Started", "Ongoing", "Ended"]
    assert story["DangerousAreaMonitor"] == ["Started", "Ended"]
    assert set(story) == {"SpeedingMonitor", "DangerousAreaMonitor", "PanicMonitor"}
    assert alerts.query("name == 'SpeedingMonitor'")["duration"].tolist()[:2] == [0, 1]  # In minutes.


def test_the_cap_service_routes_by_definition():
    frame = pd.DataFrame({"time": ["2024-05-01T08:00Z"], "value": ["x"]})
    run = ge.replay(ge.read_config(CAP).services["CAP"], {"CAPAlert": frame, "CAPInfo": frame.assign(more=1)})
    reached = {name for name in run if name != "CAP-json-out" and len(run[name])}
    assert reached == {"CAPAlert-fs-out", "CAPInfo-fs-out"}
    assert len(run["CAP-json-out", "CAPInfo"]) == 1


def made_up_feed(definition, words):
    """Events whose text and numbers are often those that the export's conditions look for."""
    rng, count = np.random.default_rng(1), 40
    times = pd.date_range("2024-05-01T08:00Z", periods=count, freq="20s")
    columns = {
        "Date": lambda: times,
        "Geometry": lambda: gpd.points_from_xy(rng.uniform(0, 3, count), rng.uniform(0, 1, count), crs=4326),
        "Boolean": lambda: rng.random(count) < 0.5,
        "String": lambda: rng.choice([*words, "7", "12"], count),
        **dict.fromkeys(
            ("Short", "Integer", "Long", "Float", "Double"), lambda: rng.choice([1, 5, 12], count)
        ),
    }
    fields = {field: kind for field, kind in definition.fields.items() if kind in columns}
    frame = pd.DataFrame(
        {field: pd.Series(columns[kind]()).astype(kind.dtype) for field, kind in fields.items()}
    )
    if "yr" in frame:
        frame["yr"] += 2000
    if track := definition.tags.get("TRACK_ID"):
        frame[track] = frame[track].iloc[np.arange(count) % 3].array
    labels.label(frame := frame.assign(received_time=times.as_unit("ns")), definition.replaced(fields=fields))
    return frame


@pytest.mark.parametrize("path", [ROUTES, BUOYS, CAP], ids=["routes", "buoys", "cap"])
def test_each_services_sheet_rebuilds_it(path, tmp_path):
    text = path.read_text(encoding="utf-8")
    area = gpd.GeoDataFrame({"name": ["A"]}, geometry=[shapely.box(1, 0, 2, 1)], crs=4326)
    fences = dict.fromkeys(fence_categories(open_export(path)) - {".*"}, area)
    # A custom processor that makes the events which the filters after it look for.
    stand_ins = (
        {"Route Updater": ge.FieldMapper(definition="Route-Stop-List") | Connector(bool)}
        if path == ROUTES
        else {}
    )
    config = ge.read_config(path, geofences=fences, pass_through=True, stand_ins=stand_ins)
    words = re.findall(r'value="(\w+)"', text)
    definitions = config.definitions.values() or [ge.Definition(word, {"value": "String"}) for word in words]
    services = list(config.services.values())
    for number, service in enumerate(services):
        played = 0
        for definition in definitions:
            try:
                ge.replay(service, feed := made_up_feed(definition, words))
            except ge.GeoEventError:  # The service is for other events.
                continue
            if any(sent(service, [feed])[0].values()):
                for since in (None, services[number - 1]):
                    assert_rebuilt(service, feed, since=since, folder=tmp_path, runs_outputs=False)
                played += 1
            if played == 2:
                break
        assert played, service.name
