"""lint, its fixes and the build sheet go by what a node says that it does."""

import pandas as pd
import pytest

import geoevent_nb as ge
from geoevent_nb.model.event import new_event
from geoevent_nb.model.fields import LONG
from geoevent_nb.model.state import KeyedTable
from geoevent_nb.service.built_in import BuiltIn
from geoevent_nb.service.form import Sheet
from geoevent_nb.service.traits import Memory, Outcome, Traits
from tests.analysis.samples import IN, OUT, EveryOther, F, fixed_finding, found, track
from tests.builders import feed, values

STARVED = "starved-enter-exit"
LEAVING = ge.spatial("exit", F)
VISIT = track(OUT, IN, OUT, speed=[1, 2, 3])


class OddOnes(BuiltIn):
    """Nothing in the package has heard of it. It numbers each track's events, and passes the odd ones."""

    traits = Traits(
        reads=("TRACK_ID",),
        writes=("turn",),
        managed=True,
        hides=True,
        thins=True,
        stateful=True,
        needs_tags=("TRACK_ID",),
    )

    def __init__(self):
        pass

    def start(self):
        self.state = KeyedTable()

    def prepare(self, definition):
        return definition.derive(put={"turn": LONG})

    def handle(self, event):
        key = event.definition.name, event.track_id
        self.state[key] = turn = self.state.get(key, 0) + 1
        if turn % 2:
            yield new_event({**event, "turn": turn}, self.plan(event.definition), event.clock)
        else:
            self.count(Outcome("dropped", "even"), lambda: "dropped: its turn is even")

    def remembers(self, definition, key):
        if (definition, key) in self.state:
            yield Memory(f"turn {self.state.get((definition, key))}")

    def sheet(self):
        return Sheet("Odd Ones", {"Parity": "odd"})


def tags(service, *feeds):
    return values(ge.replay(service, *feeds).output["geotags"])


@pytest.mark.parametrize(
    "between",
    [
        ge.FieldReducer(remove="speed"),
        ge.AddXYZValues(),
        ge.BufferCreator(10, field="around"),
        ge.FieldCalculator("speed * 2", "double") | ge.FieldReducer(remove="speed"),
    ],
)
def test_a_fix_moves_a_tagger_past_any_node_that_it_does_not_depend_on(between):
    service = ge.Filter(LEAVING) | between | ge.GeoTagger(F, "exit")
    assert tags(service, VISIT) == [None]
    assert tags(fixed_finding(STARVED, service, VISIT).fixed, VISIT) == ["F"]
    assert tags(fixed_finding(STARVED, service).fixed, VISIT) == ["F"]


@pytest.mark.parametrize(
    "between",
    [ge.BufferCreator(10), ge.FieldCalculator("'T9'", "id"), ge.FieldCalculator("'x'", "geotags")],
)
def test_a_tagger_stays_below_a_node_that_writes_what_it_uses(between):
    service = ge.Filter("speed < 2 OR speed > 2") | between | ge.GeoTagger(F, "exit")
    assert found(STARVED, service)[0].fixed is None
    written = repr(fixed_finding(STARVED, service, VISIT).fixed)
    assert written.index(type(between).__name__) < written.index("GeoTagger") < written.index("Filter")


def test_the_output_keeps_its_name_where_both_nodes_name_a_definition():
    reducer, tagger = (
        ge.FieldReducer(remove="speed", definition="Slim"),
        ge.GeoTagger(F, "exit", definition="Tagged"),
    )
    output = ge.replay(
        fixed_finding(STARVED, ge.Filter(LEAVING) | reducer | tagger, VISIT).fixed, VISIT
    ).output
    assert (ge.definition_of(output).name, values(output["geotags"])) == ("Tagged", ["F"])


@pytest.mark.parametrize("below", [ge.NoOperation(), ge.Filter("status = 'Ended'")])
def test_an_incident_detector_starves_an_enter_below_it(below):
    detector = ge.IncidentDetector(ge.spatial("enter", F), incident_type="point_in_time")
    service, visits = detector | below | ge.GeoTagger(F, "enter"), track(OUT, IN, OUT, IN, OUT, IN)
    finding = fixed_finding(STARVED, service, visits)
    assert tags(service, visits) == ["F", None, None]
    assert finding.positions == [3, 5] and "2 of 3 enters lose their name" in finding.message
    assert tags(finding.fixed, visits) == ["F", "F", "F"]
    assert len(found(STARVED, service)) == 1


def test_the_replay_shows_that_a_users_processor_starves_an_exit():
    service = EveryOther() | ge.GeoTagger(F, "exit")
    [finding] = found(STARVED, service, VISIT)
    assert finding.positions == [2] and "EveryOther" in finding.message
    assert (tags(service, VISIT), tags(finding.fixed, VISIT)) == ([None, None], [None, "F"])
    assert found(STARVED, service) == found(STARVED, service, track(OUT, OUT, OUT)) == []


def test_no_fix_moves_a_tagger_above_a_users_processor_that_would_lose_the_tag():
    class Slim(EveryOther):
        def handle(self, event):
            for each in super().handle(event):
                yield {"id": each["id"], "geometry": each.geometry}

    assert [finding.fixed for finding in found(STARVED, Slim() | ge.GeoTagger(F, "exit"), VISIT)] == [None]


def test_a_processor_that_nothing_has_heard_of_is_linted_moved_past_and_sheeted():
    service = OddOnes() | ge.GeoTagger(F, "exit")
    for feeds in ([], [VISIT]):
        [finding] = found(STARVED, service, *feeds)
        assert tags(finding.fixed, VISIT) == [None, "F"]
    assert ge.build_sheet(service).table.iloc[0].tolist() == [
        "OddOnes",
        "Odd Ones",
        "the input",
        "Parity",
        "odd",
    ]


TABLE = pd.DataFrame({"key": ["T1"], "speed": [5], "driver": ["Ada"]})


@pytest.mark.parametrize(
    ("above", "is_managed"),
    [
        (OddOnes(), True),
        (ge.AddXYZValues(), True),
        (ge.MotionCalculator(), True),
        (ge.BufferCreator(10, field="around"), True),
        (ge.BufferCreator(10), False),
        (ge.FieldCalculator("speed + 1", "speed"), False),
        (ge.FieldCalculator("speed + 1", "more", type="Long"), True),
        (ge.FieldEnricher(TABLE, "key", "id", "driver"), True),
        (ge.FieldEnricher(TABLE, "key", "id", "speed", target="existing"), False),
        (ge.GeoTagger(F) | ge.EveryNth(2), True),
        (ge.GeoTagger(F) | ge.FieldMapper(), False),
    ],
)
def test_lint_and_the_build_sheet_agree_on_what_is_managed(above, is_managed):
    service = ge.merge(ge.Input("Feed") | above, ge.Input("B")) | ge.EventJoiner("Feed", "id", "B", "id")
    for feeds in ([], [VISIT, feed("B", v=[1])]):
        sheet = ge.build_sheet(service, *feeds)
        assert any("cannot join Feed" in warning for warning in sheet.warnings) == is_managed
        assert bool(found("managed-definition-join", service, *feeds)) == is_managed
