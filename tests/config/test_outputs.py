import pickle

import pytest

import geoevent_nb as ge
from tests.builders import values
from tests.config.exports import LINES, component, export, processor, recording

SECRETS = {"host": "hunter2.example.com", "username": "hunter2", "password": "hunter2"}


def mail(message, transport="SMTP", **headers):
    return component("adapter", "MessageFormatter", textMessage=message) + component(
        "transport", transport, **SECRETS, **headers
    )


def layer(**settings):
    return component("adapter", "JSON") + component("transport", "FeatureService", **settings)


def opened(folder, connector, lines=LINES, **options):
    config = ge.read_config(export(folder, connector=connector), **{"outputs": True} | options)
    return config, ge.replay(config.services["S"], config.read_feed(recording(folder, lines)))


def test_the_emails_that_would_go_out(tmp_path):
    config, run = opened(
        tmp_path, mail("${id} has ${load}", subject="Truck ${TRACK_ID}", to="desk@example.com")
    )
    assert values(run["out"].iloc[0][["body", "subject", "to"]]) == [
        "007 has 3",
        "Truck 007",
        "desk@example.com",
    ]
    service = config.services["S"]
    sheet = ge.build_sheet(service)
    assert "hunter2" not in str([service, service._repr_svg_(), sheet, run.explain(0), pickle.dumps(service)])
    assert set(sheet.table["processor"]) == {"Input", "Output", "GeoEvent Definition"}
    assert sheet.warnings == []
    assert ["out", "Output", "in", "Subject", "Truck ${TRACK_ID}"] in sheet.table.values.tolist()


def test_outputs_are_left_alone_unless_asked_for(tmp_path):
    assert "body" not in opened(tmp_path, mail("${nothing}"), outputs=False)[1].output


def test_a_field_that_the_definition_lacks(tmp_path):
    with pytest.raises(ValueError, match=r"out: Its body has \$\{lode\}.*Did you mean 'load'"):
        opened(tmp_path, mail("${lode}", "SMS"))
    _, run = opened(tmp_path, mail("${lode}"), stand_ins={"out": ge.MessageFormatter("${load}")})
    assert values(run.output["body"]) == ["3", "12", ""]


@pytest.mark.parametrize(
    ("deletes", "rows"), [("false", [("007", 9), ("B", 1), ("O'Hare", None)]), ("true", [("B", 1)])]
)
def test_what_the_layer_would_hold(tmp_path, deletes, rows):
    cleanup = {
        "cleanupFeatures": deletes,
        "cleanupTimeField": "SEEN",
        "featureLifeSpan": 2,
        "cleanupFrequency": 20,
    }
    lines = [*LINES, 'B,2024-05-01T08:02:30Z,1,1,"1,1"']
    _, run = opened(tmp_path, layer(append="false", trackIDField="ID", **cleanup), lines)
    table = run.cache("out").sort_values("id")
    assert list(zip(table["id"], values(table["speed"]), strict=True)) == rows and len(run.output) == 4


def test_nothing_is_said_of_the_fields_that_a_custom_processor_sends(tmp_path):
    custom, untagged = processor("Router", "com.example"), {"GPS": {"id": ("String",)}}
    path = export(tmp_path, custom, connector=layer(trackIDField="route"), definitions=untagged)
    config = ge.read_config(path, outputs=True)
    assert config.unsupported["node"].tolist() == ["n0"]
    assert config.services["S"].node("out").settings["key"] == "route"
    assert ge.read_config(path, outputs=True, pass_through=True).unsupported["node"].tolist() == ["n0", "out"]


def test_a_layer_whose_fields_the_events_lack(tmp_path):
    connector = layer(trackIDField="truck", cleanupFeatures="true", cleanupTimeField="last_edited_date")
    config, run = opened(tmp_path, connector)
    assert sorted(run.cache("out")["id"]) == ["007", "O'Hare"]
    assert "'last_edited_date', which its events lack" in config.unsupported["reason"].item()
    untagged = export(tmp_path, connector=connector, definitions={"GPS": {"id": ("String",)}})
    assert (
        "no such field and no TRACK_ID" in ge.read_config(untagged, outputs=True).unsupported["reason"].item()
    )


@pytest.mark.parametrize(
    ("connector", "reason"),
    [
        (layer(append="true"), None),
        (component("adapter", "Text") + component("transport", "TCP", **SECRETS), None),
        (layer(append="true", cleanupFeatures="true"), "not simulated"),
        (layer(cleanupFeatures="true"), "'cleanupTimeField' is missing"),
        (mail("${id"), "no closing brace"),
        (None, "does not hold its settings"),
    ],
    ids=["add", "socket", "add and delete", "no time field", "broken template", "not exported"],
)
def test_other_outputs_take_events_as_they_are_and_say_what_is_left_out(tmp_path, connector, reason):
    config, run = opened(tmp_path, connector)
    assert list(run.summary().index) == ["in"] and len(run.output) == 3
    assert reason in config.unsupported["reason"].item() if reason else config.unsupported.empty
