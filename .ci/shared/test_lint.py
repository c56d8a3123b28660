"""lint on other people's feeds and exports."""

from pathlib import Path

import geopandas as gpd
import shapely

import geoevent_nb as ge

FILES = Path(__file__).resolve().parents[3] / "shared" / "files"
KEYS = {"vehicle_positions": "vehicle.vehicle.id", "trip_updates": "trip_update.vehicle.id"}


def test_a_small_cache_on_the_blue_line_loses_joins_and_makes_others():
    feeds = [
        ge.read_feed(
            FILES / "pair" / f"mbta_{name}.csv", name, track_id=key, received="feed_timestamp", time=False
        )
        for name, key in KEYS.items()
    ]
    finding, frozen = ge.lint(
        ge.EventJoiner(*(part for side in KEYS.items() for part in side), cache_size=5), *feeds
    )
    assert (finding.code, frozen.code) == ("join-cache-too-small", "repeated-reports")
    assert finding.changes["difference"].value_counts().to_dict() == {"extra": 651, "missing": 167}
    assert " of 1,381 joins never fire" in finding.label and len(finding.harm) == 651 + 167


def test_a_panic_button_that_the_feed_spells_otherwise(tmp_path):
    area = gpd.GeoDataFrame({"name": ["A"]}, geometry=[shapely.box(1, 0, 2, 1)], crs=4326)
    config = ge.read_config(
        FILES / "configs" / "route-monitor_10.2.2.xml",
        geofences={"DangerousArea": area, "AutoArrival": area},
        pass_through=True,
    )
    (tmp_path / "vans.csv").write_text('2024-05-01T08:00:00Z,"0.5,0.5",d1,phone,Van 1,,,,,,,20,ON,,,,\n')
    vans = config.read_feed(tmp_path / "vans.csv", "route-vehicles-tcp-text-in")
    service = config.services["route-vehicle-update-service"]
    findings = ge.lint(service, vans)
    assert [(finding.code, finding.node) for finding in findings] == [("dead-branch", "Panic Monitor")]
    assert "ETA Calculator" in set(findings.unchecked["node"])
    assert ge.build_sheet(findings[0].fixed, since=service).table["value"].tolist() == ["PANIC = 'ON'"]


def test_frozen_trains_hide_their_silences():
    trains = ge.read_feed(
        FILES / "pair" / "mbta_vehicle_positions.csv",
        track_id=KEYS["vehicle_positions"],
        time="vehicle.timestamp",
        received="feed_timestamp",
    )
    gaps = ge.TrackGapDetector("2min", check_every=10) | ge.Filter("gap = true")
    [finding] = [each for each in ge.lint(gaps, trains) if each.code == "repeated-reports"]
    assert [len(ge.replay(each, trains).output) for each in (gaps, finding.fixed)] == [1, 7]


def test_forgetting_buses_is_offered_only_if_it_shrinks_the_cache():
    buses = ge.read_feed(next(FILES.rglob("bus_capmetro_gtfsrt_dst.csv")))
    [finding] = [each for each in ge.lint(ge.TrackGapDetector(), buses) if each.code == "gap-detector-leak"]
    if finding.fixed is not None:
        before, after = (
            ge.replay(each, buses).cache("TrackGapDetector") for each in (finding.service, finding.fixed)
        )
        assert len(after) < len(before)
    else:
        assert "regular restarts" in finding.message
