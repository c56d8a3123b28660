"""A service that is built from a sheet, and from nothing else, sends what the original does."""

import random

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geoevent_nb as ge
from geoevent_nb.config.processors import forms
from tests.config.administrator import Server, assert_rebuilt, needless_steps, sent

RNG = np.random.default_rng(7)
COUNT = 60
VANS = ge.as_feed(
    pd.DataFrame(
        {
            "id": RNG.choice(["007", "7", "O'Hare"], COUNT),
            "time": pd.Timestamp("2024-05-03T14:00Z") + pd.to_timedelta(np.arange(COUNT) * 1790, "s"),
            "speed": RNG.choice([0.0, 9.5, 65.0, 80.25, np.nan], COUNT),
            "load": pd.array(RNG.integers(0, 3000, COUNT), "Int32"),
            "note": RNG.choice(["a, b", "T1", "t(2)", "100%"], COUNT),
            "on duty": RNG.choice([True, False], COUNT),
            "lon": RNG.uniform(-0.01, 0.04, COUNT).round(4),
            "lat": RNG.uniform(0.002, 0.011, COUNT).round(4),
        }
    ),
    "Vans",
    track_id="id",
    time="time",
    x="lon",
    y="lat",
)
BOXES = [shapely.box(west, 0, west + 0.01, 0.01) for west in (0, 0.01, 0.025)]
YARDS = ge.Geofences(
    gpd.GeoDataFrame({"name": ["North (old)", "A/B", "Dock 3"]}, geometry=BOXES, crs=4326), category="Yards"
)
SHIFTS = ge.Geofences(
    YARDS.frame.assign(start=["2024-05-03T20:00Z", None, None]).to_crs(3857), start_field="start"
)
FENCES = [YARDS, YARDS.select("Dock.*"), YARDS.select("North.*").buffer("400m"), YARDS.buffer(100), SHIFTS]
DRIVERS = pd.DataFrame(
    {"van": ["007", "7"], "driver": ["=Ada", "Bo, Jr"], "limit": [60, 9], "pin": ["hunter2"] * 2}
)
LOCAL = "time AT TIME ZONE 'Europe/Oslo'"
TESTS = [
    "speed > 9.5",
    "65 <= speed",
    "speed NOT BETWEEN 1 AND 60 + 5",
    "speed IS NOT NULL AND NOT (id = '007' OR load < 900)",
    "id IN ('O''Hare', '7')",
    "note NOT IN ('a, b', 'T1')",
    "note LIKE 't(_)%' OR note ILIKE 't1' OR note LIKE '100$%' ESCAPE '$'",
    "note MATCHES '(a|T).*'",
    '"on duty"',
    '"on duty" IS NOT TRUE',
    "load <> speed",
    "$DEFINITION_NAME = 'Vans' AND EXISTS(speed)",
    "time > TIMESTAMP '2024-05-04 02:00:00' AT TIME ZONE 'Europe/Oslo'",
    f"{LOCAL} - CAST({LOCAL} AS DATE) NOT BETWEEN INTERVAL '6' HOUR AND INTERVAL '20:30' HOUR TO MINUTE",
    f"DAYNAME({LOCAL}) IN ('Saturday', 'Sunday') AND EXTRACT(MINUTE FROM {LOCAL}) < 40",
]


def a_condition(rng):
    if rng.random() < 0.5:
        return ge.where(rng.choice(TESTS))
    operator = rng.choice(["inside", "outside", "enter", "exit"])
    place = ge.spatial(operator, rng.choice(FENCES), match="all" if operator == "outside" else "any")
    return rng.choice([place, ~place, place & rng.choice(TESTS), rng.choice(TESTS) | place])


# Each takes a random generator and a free name, and keeps the feed's fields.
MIDDLES = [
    lambda rng, new: ge.Filter(a_condition(rng)),
    lambda rng, new: ge.Filter(a_condition(rng)),
    lambda rng, new: ge.GeoTagger(
        rng.choice(FENCES), rng.choice(["inside", "exit"]), field=rng.choice([new, "note"])
    ),
    lambda rng, new: ge.FieldCalculator(
        rng.choice(["speed * 2", "id + 'x'", "load * 86400 * 1000 - 1"]), new
    ),
    lambda rng, new: ge.FieldCalculator("speed / 2", "speed"),
    lambda rng, new: ge.RegexCalculator("note", "[0-9]+", new, type="Long", tag=new.upper()),
    lambda rng, new: ge.EventVolumeController(rng.choice(["2h", 5400.5]), rng.choice([1, 2])),
    lambda rng, new: ge.FieldMapper(definition=new, types={"load": "Long"}, tags={"SPEED": "speed"}),
    lambda rng, new: ge.AddXYZValues(x=f"{new}x", y=f"{new}y", z=f"{new}z"),
    lambda rng, new: ge.BufferCreator(
        rng.choice([5, "load + 1"]), unit="us_feet", crs=rng.choice([None, 32631]), field=new
    ),
    lambda rng, new: ge.BearingCalculator("GEOMETRY", ("lat", "lon"), field=new),
    lambda rng, new: ge.Input("Vans") | ge.UpdateOnly(),
    lambda rng, new: ge.NoOperation(),
]
ENDS = [
    lambda rng: ge.NoOperation(),
    lambda rng: ge.IncidentDetector(
        a_condition(rng),
        rng.choice([None, a_condition(rng)]),
        expiry=rng.choice([None, "3h"]),
        keep_fields=rng.random() < 0.5,
        geometry_type=rng.choice(["point", "polyline"]),
        alert_type="urgent",
    ),
    lambda rng: ge.TrackGapDetector("1h", check_every="30min", mode=rng.choice(["on_change", "continuous"])),
    lambda rng: ge.TrackIdleDetector("1h", tolerance=1.5, unit="km", keep_fields=rng.random() < 0.5),
    lambda rng: ge.MotionCalculator(unit="miles", geometry_type="line", reset_at=rng.choice([None, "03:00"])),
    lambda rng: ge.FieldEnricher(
        DRIVERS, "van", "id", ["driver", "limit"], tags={"WHO": "driver"}, cache_refresh="20s"
    ),
    lambda rng: ge.FileEnricher(DRIVERS, "van", "TRACK_ID", "driver,limit"),
    lambda rng: ge.FieldMapper(
        {"who": "id", "when": "time", "none": None, "kmh": "speed * 1.6"}, types={"when": "String"}
    ),
    lambda rng: ge.FieldReducer(remove=["note", "on duty"]),
    lambda rng: (
        ge.GeoTagger(YARDS, format="list", field="yards", include_category=True) | ge.FieldSplitter("yards")
    ),
    lambda rng: ge.RangeFanCalculator("load + 1", 10, 30, crs=32631, output_crs=3857) | ge.Projector(4326),
    lambda rng: (
        ge.BufferCreator(300) | ge.Intersector(YARDS) | ge.UnionCreator(FENCES[1]) | ge.ConvexHullCreator()
    ),
    lambda rng: (
        ge.BufferCreator(300) | ge.DifferenceCreator(FENCES[1]) | ge.EnvelopeCreator() | ge.FeatureToPoint()
    ),
    lambda rng: ge.BufferCreator(300) | ge.SymmetricDifferenceCreator(FENCES[1]) | ge.Simplifier(),
    lambda rng: ge.MessageFormatter(
        "${id}\nis at ${speed}", subject=rng.choice([None, "${note}"]), to="a@example.com"
    ),
    lambda rng: ge.UpdateFeature(
        delete_where="CURRENT_TIMESTAMP - time > INTERVAL '2' HOUR", delete_every=60
    ),
]


def a_service(seeds):
    """Each part has a seed of its own, so that changing one seed edits the service."""
    trunk, split, (first, second) = seeds
    chain = ge.NoOperation()
    for seed in trunk:
        rng = random.Random(seed)
        chain |= rng.choice(MIDDLES[:-2] if seed != trunk[0] else MIDDLES)(rng, f"f{seed}")
    labels = ["fast, or so", "slow"] if split % 2 else ["slow", "fast, or so"]
    chain |= ge.Choice({label: f"speed > {len(label)}" for label in labels}, otherwise="rest")
    ends = [ENDS[seed % len(ENDS)](random.Random(seed)) for seed in (first, second)]
    return ge.Service(
        {"a": chain["fast, or so"] | ends[0], "b": ge.merge(chain["slow"], chain["rest"]) | ends[1]}
    )


def seeds_of(number):
    rng = random.Random(number)
    return rng.sample(range(1000), rng.randint(1, 4)), rng.randrange(2), (2 * number, 2 * number + 1)


def edited(seeds, rng):
    trunk, split, ends = list(seeds[0]), seeds[1], list(seeds[2])
    for edit in rng.sample(range(5), 2):
        if edit == 0:
            trunk.insert(rng.randint(1, len(trunk)), rng.randrange(1000, 2000))
        elif edit == 1 and len(trunk) > 1:
            trunk.pop()
        elif edit == 2:
            trunk[1:] = reversed(trunk[1:])
        elif edit == 3:
            split += 1
        else:
            ends[0] += rng.choice([1, len(ENDS)])
    return trunk, split, ends


@pytest.mark.parametrize("number", range(16))
def test_a_random_service(number, tmp_path):
    assert assert_rebuilt(a_service(seeds_of(number)), VANS, folder=tmp_path).approximate == []


@pytest.mark.parametrize("number", range(12))
def test_the_changes_between_random_services_are_enough_and_each_is_needed(number, tmp_path):
    seeds = seeds_of(number)
    old, new = a_service(seeds), a_service(edited(seeds, random.Random(number)))
    sheet = assert_rebuilt(new, VANS, since=old, folder=tmp_path)
    changed = sheet.table.query("change == 'change'")
    assert (changed["value"] != changed["was"]).all()
    before = Server().follow(ge.build_sheet(old, VANS).table, tmp_path / "old")
    assert needless_steps(sheet.table, before, [VANS], tmp_path / "new") == []
    # A node is never removed for one of its own kind.
    kinds = {change: set(rows["processor"]) for change, rows in sheet.table.groupby("change")}
    assert not kinds.get("add", set()) & kinds.get("remove", set())
    assert ge.build_sheet(a_service(seeds), VANS, since=old).table.empty


def test_a_needless_step_shows(tmp_path):
    old, new = (ge.Filter(test) | ge.EventVolumeController(60) for test in TESTS[:2])
    table = ge.build_sheet(new, VANS, since=old).table
    again = ge.build_sheet(ge.EventVolumeController(60), VANS, since=ge.EventVolumeController(5)).table
    before = Server().follow(ge.build_sheet(old, VANS).table, tmp_path)
    [step] = needless_steps(pd.concat([table, again], ignore_index=True), before, [VANS], tmp_path)
    assert step[0] == "EventVolumeController"


@pytest.mark.parametrize("text", TESTS)
def test_a_condition_is_one_that_the_manager_can_hold(text, tmp_path):
    assert assert_rebuilt(ge.Filter(text), VANS, folder=tmp_path).approximate == []
    assert 0 < len(ge.replay(ge.Filter(f"({text}) AND load > 99"), VANS).output) < COUNT


def a_join(side="Motors"):
    engines = ge.Input("Engines") | ge.FieldCalculator("rpm / 2", "half") | ge.FieldMapper(definition=side)
    return ge.merge(ge.Input("Vans"), engines) | ge.EventJoiner("Vans", "id", side, "id", cache_size=None)


@pytest.mark.parametrize("side", ["Motors", "Engines"], ids=["a name of its own", "a name that is taken"])
def test_a_join(side, tmp_path):
    engines = ge.as_feed(pd.DataFrame(VANS[["id", "time"]]).assign(rpm=900), "Engines")
    assert assert_rebuilt(a_join(side), VANS, engines, folder=tmp_path).approximate == []


def test_every_form_is_tried():
    services = [a_join(), *(a_service(seeds_of(number)) for number in range(16))]
    tables = [ge.build_sheet(service).table for service in services]
    tried = {name for table in tables for name in (*table["processor"], *table["value"])}
    assert {form.title for form, _ in forms()} - tried == {"Buffer", "EVC", "Polygon2Pt"}


def test_a_slip_in_carrying_it_out_shows(tmp_path):
    service = ge.Filter(ge.spatial("inside", YARDS.select("Dock 3")))
    server = Server().carry_out(ge.build_sheet(service, VANS), tmp_path / "sheet")
    server.steps["Filter", "node"]["Conditions"] = "INSIDE ANY Yards/.*"
    assert sent(server.service(), [VANS]) != sent(service, [VANS])


def test_branches_that_each_start_with_an_input_share_one(tmp_path):
    service = ge.Service({test: ge.Input("Vans") | ge.Filter(test) for test in TESTS[:2]})
    assert assert_rebuilt(service, VANS, folder=tmp_path).table["processor"].tolist().count("Input") == 1
