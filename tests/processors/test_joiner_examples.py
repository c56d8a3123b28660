"""The uses that Esri's help gives for the Event Joiner, end to end."""

import pytest
from shapely import Point

import geoevent_nb as ge
from tests.builders import feed, seconds_of


def replayed(service, *feeds):
    ge.check_processor(service, *feeds)
    return ge.replay(service, *feeds).output


def test_the_latest_weather_is_joined_to_each_sensor_reading():
    weather = feed("Weather", seconds=[0, 0, 25], id=["north", "south", "north"], rain=[0.0, 1.5, 8.0])
    sensors = feed(
        "Sensors",
        seconds=[10, 20, 30],
        id=["s1", "s2", "s1"],
        zone=["north", "south", "north"],
        level=[1, 2, 5],
    )
    output = replayed(
        ge.EventJoiner("Sensors", "zone", "Weather", "id", clear_after_join=False), sensors, weather
    )
    assert seconds_of(output) == [10, 20, 25, 30]
    assert output[["Sensors_level", "Weather_rain"]].to_numpy().tolist() == [[1, 0], [2, 1.5], [1, 8], [5, 8]]


def test_the_bearing_between_two_moving_assets():
    boat = feed("Boat", seconds=[0, 10, 20], pair=1, geometry=[Point(0, 0), Point(1, 0), Point(2, 0)])
    whale = feed(
        "Whale", seconds=[1, 11, 21], id="W", pair=1, geometry=[Point(1, 0), Point(1, 1), Point(1, 0)]
    )
    service = (
        ge.EventJoiner("Boat", "pair", "Whale", "pair")
        | ge.FieldMapper(
            {"id": "Boat_id", "boat": "Boat_geometry", "whale": "Whale_geometry"},
            definition="Chase",
            tags={"TRACK_ID": "id", "GEOMETRY": "boat"},
        )
        | ge.BearingCalculator("boat", "whale")
    )
    assert replayed(service, boat, whale)["bearing"].tolist() == pytest.approx([90, 0, 270])


def test_incidents_are_joined_back_to_the_events_that_caused_them():
    gps = feed("GPS", speed=[50, 70, 80, 60], driver="Ann")
    source = ge.Input("GPS")
    service = ge.merge(source, source | ge.IncidentDetector("speed > 65")) | ge.EventJoiner(
        "GPS", "id", "incident", "trackId"
    )
    output = replayed(service, gps)
    assert output["GPS_speed"].tolist() == [70, 80, 60]
    assert output["incident_status"].tolist() == ["Started", "Ongoing", "Ended"]
    assert output["incident_id"].tolist() == [ge.replay(service, gps).output["incident_id"][0]] * 3


def test_a_fast_feed_is_throttled_to_the_pace_of_a_slow_one():
    fast, slow = (
        feed("Fast", seconds=range(20), n=range(20)),
        feed("Slow", seconds=range(0, 20, 5), n=range(4)),
    )
    throttled = ge.merge(ge.Input("Fast") | ge.EventVolumeController(5), ge.Input("Slow"))
    output = replayed(throttled | ge.EventJoiner("Fast", "id", "Slow", "id"), fast, slow)
    assert output[["Fast_n", "Slow_n"]].to_numpy().tolist() == [[0, 0], [5, 1], [10, 2], [15, 3]]
