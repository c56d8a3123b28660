import pytest
import shapely
from hypothesis import strategies as st

import geoevent_nb as ge
from tests.builders import at, feed, one_by_one, values
from tests.conformance import conformance

TEMPLATES = st.sampled_from(
    ["", "plain", "${id}${text}", "${n} at ${time}: ${v}, ${geometry}", "${$RECEIVED_TIME}"]
)
test_conformance = conformance(
    st.builds(ge.MessageFormatter, TEMPLATES, subject=st.none() | TEMPLATES, to=st.none() | TEMPLATES)
)

BUS = feed(
    "Buses",
    id="7",
    speed=[52.5],
    time=[at(0)],
    note=["${speed} \\1\r\nBcc: x"],
    none=[None],
    engine=[{"faults": ["E1"]}],
    geometry=[shapely.Point(10, 50)],
)


@pytest.mark.parametrize(
    ("template", "body"),
    [
        ("${TRACK_ID} did ${ speed } for $5 {or} so", "7 did 52.5 for $5 {or} so"),
        ("${time} ${$RECEIVED_TIME}", "2024-05-01T08:00:00Z 2024-05-01T08:00:00Z"),
        ("${$DEFINITION_NAME}: ${engine.faults[0]} at ${geometry.x}", "Buses: E1 at 10.0"),
        ("${note}", "${speed} \\1\r\nBcc: x"),
        ("[${none}]", "[]"),
    ],
)
def test_a_template_is_filled_in_once(template, body):
    formatter = ge.MessageFormatter(template)
    assert values(formatter.process_batch(BUS)[["body", "subject", "to"]].iloc[0]) == [body, None, None]
    assert one_by_one(formatter, BUS)[0]["body"] == body


def test_a_value_cannot_add_a_header():
    formatter = ge.MessageFormatter("", subject="${note}", to="${note}")
    for message in (formatter.process_batch(BUS).iloc[0], one_by_one(formatter, BUS)[0]):
        assert message["subject"] == message["to"] == "${speed} \\1 Bcc: x"


def test_a_blank_is_counted_and_explained():
    run = ge.replay(ge.MessageFormatter("In ${zone}"), feed(zone=["Town", None]))
    assert run.summary()["null in the message"].item() == 1 and "blank for the null zone" in run.explain(1)


@pytest.mark.parametrize("name", ["sped", "speed + 1"])
def test_a_missing_field_is_an_error_though_no_event_arrives(name):
    quiet = ge.Filter("speed > 99") | ge.MessageFormatter("Hi", subject=f"${{{name}}}")
    with pytest.raises(ValueError, match=r"MessageFormatter: Its subject has \$\{spe.*Did you mean 'speed'"):
        ge.replay(quiet, BUS)


@pytest.mark.parametrize("body", ["${speed", "${}", "${a${b}}", None])
def test_a_broken_template(body):
    with pytest.raises(ValueError, match="body"):
        ge.MessageFormatter(body)


@pytest.mark.parametrize("line_break", ["\u2028", "\u2029", "\x85", "\v", "\f", "\x1e"])
def test_every_kind_of_line_break_leaves_the_subject(line_break):
    formatter, given = ge.MessageFormatter("${note}", subject="${note}"), feed(note=[f"Å{line_break}b"])
    for message in (formatter.process_batch(given).iloc[0], one_by_one(formatter, given)[0]):
        assert (message["subject"], message["body"]) == ("Å b", f"Å{line_break}b")


def test_a_value_that_adds_recipients_is_counted_and_explained():
    formatter = ge.MessageFormatter("Hi, ${u}", to="boss@example.com, ${u}@example.com")
    run = ge.replay(formatter, feed(u=["ada", "x@other.example, y", "x@other.example;y", None]))
    assert run.output["to"][1] == "boss@example.com, x@other.example, y@example.com"
    assert run.summary()["a value adds recipients"].item() == 2
    assert ["u lists several recipients" in run.explain(at) for at in range(4)] == [False, True, True, False]
