from itertools import pairwise

import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter

import geoevent_nb as ge
from tests.analysis.samples import IN, OUT, F, tagged, track
from tests.builders import feed, values

CARS = feed(id=list("abab"), speed=[1, 2, 3, 4])


def test_missing_extra_and_different():
    changed = ge.Filter("speed > 1") | ge.FieldCalculator("min(speed, 2)", "speed")
    result = ge.compare(ge.Filter("speed < 4"), changed, CARS)
    assert result[["position", "difference", "track_id"]].values.tolist() == [
        [0, "missing", "a"],
        [2, "different", "a"],
        [3, "extra", "b"],
    ]
    assert values(result.loc[1, ["fields", "a", "b"]]) == ["speed", 3, 2]
    assert result[result["difference"] == "extra"].bookmark().positions == [3]


def test_types_lists_and_nulls_that_agree():
    visit = track(OUT, IN, None, speed=[1, 2, 3])
    tagger = ge.GeoTagger(F, format="list")
    assert ge.compare(tagger, tagger | ge.FieldMapper(types={"speed": "Double"}), visit).empty


def test_a_field_that_one_side_lacks_counts_as_null():
    result = ge.compare(ge.NoOperation(), ge.GeoTagger(F), track(OUT, IN))
    assert result[["position", "fields", "b"]].values.tolist() == [[1, "geotags", "F"]]


def test_a_moved_geometry_differs():
    assert ge.compare(ge.NoOperation(), ge.BufferCreator(10), track(IN))["fields"].tolist() == ["geometry"]


def test_one_missing_row_does_not_shift_the_others_of_its_event():
    polls = ge.Polls({"2024-05-01 08:00Z": CARS[["id"]][:2], "2024-05-01 08:01Z": CARS[["id"]][:0]})
    result = ge.compare(ge.OrphanDetector(), ge.OrphanDetector() | ge.Filter("id = 'b'"), polls)
    assert set(result["difference"]) == {"missing"} and set(result["track_id"]) == {"a"}


def labelled(*labels):
    return ge.merge(*(ge.FieldCalculator(f"'{label}'", "label") for label in labels))


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("xyz", "yz", ["missing"]),
        ("yz", "wxyz", ["extra", "extra"]),
        ("xyz", "yzw", ["different"]),
        ("xy", "yx", ["different", "different"]),
    ],
)
def test_nor_the_others_of_its_track(a, b, expected):
    assert ge.compare(labelled(*a), labelled(*b), CARS[:2])["difference"].tolist() == expected * 2


def test_outputs_go_by_name():
    a = ge.Service({"all": ge.NoOperation(), "slow": ge.Filter("speed < 2")})
    assert ge.compare(a, ge.Service({"all": ge.NoOperation()}), CARS)["output"].tolist() == ["slow"]
    with pytest.raises(ge.GeoEventError, match="share none"):
        ge.compare(a, ge.NoOperation(), CARS)


def test_a_sweep_has_a_row_for_each_value():
    result = ge.sweep(ge.EventVolumeController(), CARS, interval=[1, "3s"])
    assert result["output"].to_dict() == {1: 4, "3s": 2}
    assert result["dropped: over the limit"].tolist() == [0, 2]
    assert result._repr_html_().startswith("<img") and "<table" in result._repr_html_()


def test_a_sweep_reaches_the_fences_settings():
    result = ge.sweep(tagged("enter"), track(IN), first_event_triggers_enter=[False, True])
    assert result["output"].tolist() == [0, 1]


@pytest.mark.parametrize("node", ["Filter", "GeoTagger"])
def test_a_setting_of_the_server_changes_on_every_node(node):
    service = ge.Filter(ge.spatial("enter", F)) | ge.GeoTagger(F, "enter") | ge.Filter("geotags IS NOT NULL")
    result = ge.sweep(service, track(IN), node=node, first_event_triggers_enter=[False, True])
    assert result["output"].tolist() == [0, 1]


def test_the_bundled_export_needs_a_place_for_each_ship():
    config = ge.read_config(ge.datasets.harbor_export(), geofences=ge.datasets.counties())
    service = config.services["County exits"]
    result = ge.sweep(service, ge.datasets.harbor(), node="Name the county", max_tracks=[10, 100, 1000])
    assert result.iloc[:, 0].tolist() == [0, 1, 99]


@pytest.mark.parametrize(
    ("service", "setting"),
    [
        (
            ge.Filter("1 = 1"),
            {"condition": [f"id IS NOT NULL AND NOT id LIKE 'test%' AND id <> '{n}'" for n in range(6)]},
        ),
        (ge.Filter("1 = 1"), {"condition": [ge.spatial("inside", F), ge.spatial("inside", F.buffer(50))]}),
        (ge.GeoTagger(F), {"fences": [F, F.buffer(10), F.buffer(100)]}),
        (ge.GeoTagger(F), {"fences": [F.frame, F.buffer(10).frame]}),
    ],
)
def test_long_labels_are_apart_and_different(service, setting):
    result = ge.sweep(service, track(IN, OUT), **setting)
    figure = result.figure()
    figure.draw_without_rendering()
    labels = figure.axes[0].get_yticklabels()
    assert len({label.get_text() for label in labels}) == len(result)
    boxes = [label.get_window_extent() for label in labels]
    assert (
        not any(one.overlaps(other) for one, other in pairwise(boxes)) and min(box.x0 for box in boxes) >= 0
    )
    assert "<table" in result._repr_html_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "one setting"),
        ({"intervall": [1]}, "Did you mean 'interval'"),
        ({"interval": 5}, "a list or a range"),
        ({"interval": [1]}, "node='EventVolumeController'"),
        ({"interval": [0], "node": "EventVolumeController_2"}, "above zero"),
        ({"interval": range(1, 10**12)}, "1,000 values"),
    ],
)
def test_a_bad_sweep(options, message):
    with pytest.raises(ge.GeoEventError, match=message):
        ge.sweep(ge.EventVolumeController() | ge.EventVolumeController(), CARS, **options)


def plotted(service, **setting):
    axes = ge.sweep(service, CARS, **setting).figure().axes[0]
    line, apart = axes.lines
    labels = [label.get_text() for label in axes.get_xticklabels()]
    return axes.get_xscale(), labels, line.get_ydata().tolist(), apart.get_ydata().tolist()


def test_a_plot_joins_its_values_in_order_of_size():
    assert plotted(ge.EveryNth(1), n=[2, 1, 3]) == ("linear", ["1", "2", "3"], [4, 2, 2], [])
    assert plotted(ge.EventVolumeController(), interval=["5s", 1]) == ("linear", ["1", "5s"], [4, 2], [])


def test_values_that_span_decades_get_a_log_axis_and_none_and_zero_stand_apart():
    enricher = ge.FieldEnricher(pd.DataFrame({"car": ["a"], "driver": ["Ada"]}), "car", "id", "driver")
    scale, labels, line, apart = plotted(enricher, max_records=[None, 1000, 1, 0, 10, 100])
    assert (scale, labels) == ("log", ["0", "1", "10", "100", "1000", "None"])
    assert (len(line), len(apart)) == (4, 2)


def test_values_with_no_size_are_not_joined():
    assert plotted(ge.EventVolumeController(), align=["track", "clock"])[1:3] == (["track", "clock"], [])


def test_none_stays_none_in_the_table():
    result = ge.sweep(ge.IncidentDetector("speed > 0"), CARS, expiry=["1s", None])
    assert result.index.tolist() == ["1s", None]


def test_a_notebook_shows_the_figure_without_pyplot():
    figure = ge.sweep(ge.EveryNth(1), CARS, n=[1]).figure()
    assert DisplayFormatter().format(figure)[0]["image/png"].startswith(b"\x89PNG")
