import pytest

import geoevent_nb as ge
from tests.builders import feed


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
