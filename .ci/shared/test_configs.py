"""Real exports from GeoEvent Server 10.2 and 10.3."""

from pathlib import Path
from xml.etree import ElementTree

import geopandas as gpd
import pandas as pd
import pytest
import shapely

import geoevent_nb as ge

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
            if processor is not None and not processor.get("uri").startswith("com.esri.ges.processor/"):
                custom.append([service.name, label])
        assert set(service._graph.outputs) == {e.get("label", e.get("ref")) for e in element.iter("output")}
    assert sorted(config.unsupported[["service", "node"]].values.tolist()) == sorted(custom)


def test_the_buoy_service_builds_its_date(tmp_path):
    config = ge.read_config(BUOYS, pass_through=True)
    (tmp_path / "buoys.csv").write_text("44065,40.37,-73.7,2020,6,3,7,50" + ",1" * 14 + ',"-73.7,40.37"\n')
    buoys = config.read_feed(
        tmp_path / "buoys.csv", "buoy-regexText-in", definition="BUOY-incoming", every="1s"
    )
    output = ge.replay(config.services["BUOY"], buoys).output
    assert output["observationdate"].item() == pd.Timestamp("2020-06-03T07:50Z")
    assert dict(ge.definition_of(output).fields) == dict(config.definitions["BUOY"].fields)
    assert output.geometry.item() == shapely.Point(-73.7, 40.37)


def test_the_vehicle_service_raises_its_incidents(tmp_path):
    areas = {"DangerousArea": shapely.box(1, 0, 2, 1), "AutoArrival": shapely.box(8, 8, 9, 9)}
    fences = {
        name: gpd.GeoDataFrame({"name": ["A"]}, geometry=[area], crs=4326) for name, area in areas.items()
    }
    config = ge.read_config(ROUTES, geofences=fences, pass_through=True)
    rows = [(0.5, 75, "Off"), (0.5, 70, "Off"), (1.5, 20, "Off"), (0.5, 20, "On")]
    (tmp_path / "vans.csv").write_text(
        "".join(
            f'2024-05-01T08:0{minute}:00Z,"{x},0.5",d1,phone,Van 1,,,,,,,{speed},{panic},,,,\n'
            for minute, (x, speed, panic) in enumerate(rows)
        )
    )
    vans = config.read_feed(tmp_path / "vans.csv", "route-vehicles-tcp-text-in")
    alerts = ge.replay(config.services["route-vehicle-update-service"], vans)["route-alerts-out"]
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
