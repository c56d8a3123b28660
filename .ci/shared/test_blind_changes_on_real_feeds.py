"""lint on sound and blindly edited services, over other people's recordings."""

from functools import partial
from pathlib import Path

import pytest

import geoevent_nb as ge
from tests.analysis.measure.scenes import real_scene
from tests.analysis.measure.trials import trials

TRACKS = Path(__file__).resolve().parents[3] / "shared" / "files" / "tracks"


@pytest.mark.parametrize(
    ("file", "family"),
    [
        ("bus_capmetro_gtfsrt_dst.csv", "silences"),
        ("bus_capmetro_gtfsrt_dst.csv", "joins"),
        ("bus_liverpool.csv", "crossings_beside_an_archive"),
        ("ais_gfw.ndjson", "speeding"),
        ("movebank_oystercatcher.csv", "idling"),
    ],
)
def test_a_finding_comes_with_harm_and_its_fix_helps(file, family):
    scene = partial(real_scene, file, ge.read_feed(TRACKS / file))
    found = trials(0, family, ["insert_thinning", "insert_filter", "shrink"], [scene])
    assert not (cases := [each.story for each in found if any(each.troubles.values())]), "\n\n".join(cases)
