import pickle

import pytest

import geoevent_nb as ge


def test_an_event_and_its_definition_are_read_only_and_can_be_pickled():
    event = next(ge.events(ge.datasets.campus()))
    for value, attribute in [(event, "definition"), (event.definition, "name"), (event.definition, "fields")]:
        with pytest.raises(AttributeError, match="read-only"):
            setattr(value, attribute, None)
    with pytest.raises(TypeError):
        event.definition.tags["TRACK_ID"] = "time"
    assert type(event) is ge.Event
    assert pickle.loads(pickle.dumps(event)) == event
