"""What lint says of the lessons' own services."""

import geopandas as gpd
import numpy as np
import pandas as pd

import geoevent_nb as ge
from tests.analysis.samples import found
from tests.builders import feed

SHIPS, COUNTIES = ge.datasets.harbor(), ge.datasets.counties()
EXITS = ge.GeoTagger(COUNTIES, "exit", field="county") | ge.Filter("county IS NOT NULL")


def test_a_cramped_joiner_is_told_the_engines_counts():
    trucks = list("abcdef")
    gps = feed(id=trucks * 60, seconds=np.arange(60).repeat(6))
    feeds = {"GPS": gps, "Engine": feed(id=trucks * 12, seconds=np.arange(0.5, 60, 5).repeat(6))}
    [finding] = findings = ge.lint(ge.EventJoiner("GPS", "id", "Engine", "id", cache_size=2), feeds)
    assert finding.code == "join-cache-too-small" and " of 72 joins never fire" in finding.label
    assert len(ge.replay(findings.fixed, feeds).output) == 72


def test_a_blank_for_a_ship_with_no_name_lies_in_the_feed():
    config = ge.read_config(ge.datasets.harbor_export(), geofences=COUNTIES, outputs=True)
    fixed = ge.lint(config.services["County exits"], SHIPS)[0].fixed
    findings = ge.lint(fixed, SHIPS)
    [blank] = [each for each in findings if each.code == "null-in-message"]
    assert "3 of 99 messages have a blank" in blank.label and not any(each.is_fault for each in findings)


def test_lines_that_are_sent_again_make_false_exits_and_the_guard_starves_nothing():
    lines = pd.concat([SHIPS[:1500], SHIPS[900:2000]], ignore_index=True)
    lines["received_time"] = lines["received_time"][0] + pd.to_timedelta(lines.index, "ms")
    [finding] = found("repeated-reports", EXITS, lines)
    assert (finding.label, len(ge.replay(finding.fixed, lines).output)) == ("12 exits are false", 26)
    assert not any(each.is_fault for each in ge.lint(ge.UpdateOnly() | EXITS, lines))


def test_a_ship_in_two_zones_passes_a_test_for_either_once():
    places = gpd.points_from_xy([-74.03, -74.013], [40.68, 40.699])
    sites = gpd.GeoDataFrame(
        {"name": ["Upper Bay", "Whitehall"], "radius": ["3km", "800m"]}, geometry=places, crs=4326
    )
    tagger = ge.GeoTagger(ge.Geofences(sites).buffer("radius"), field="zone")
    [finding] = found("several-fences-as-key", tagger | ge.Filter("zone IN ('Whitehall','Upper Bay')"), SHIPS)
    assert len(finding.positions) == len(finding.changes) == 87
