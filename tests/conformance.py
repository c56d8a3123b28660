"""The suite that every processor passes. In a processor's test file:

    test_conformance = conformance(st.builds(ge.EveryNth, st.integers(1, 3)))

One event at a time is the reference. Any other cut into events and batches, with extra clock moves and failed calls in
between, must give the same outputs, order, dtypes, counts and cache; so must a replay and every prefix of it.
"""

from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import geoevent_nb as ge
from geoevent_nb.analysis.dependence import changed_by, overlap
from geoevent_nb.runners.stepping.playback import Playback
from geoevent_nb.service.chain import graph_of
from geoevent_nb.service.context import Context
from geoevent_nb.service.engine import Engine
from tests.builders import at, feed

# Whole and half degrees from 0 to 4, so that points fall on fences' edges and corners too.
POINTS = [shapely.Point(x / 2, y / 2) for x in range(9) for y in range(9)]
PLACES = (*POINTS, *[None] * 8, shapely.Point())


@st.composite
def feeds(draw, names=("A",), geometries=PLACES, most=24):
    """A feed for each name: id, n (int64), v (float), text, time and geometry, with nulls, ties and gaps."""
    random = np.random.default_rng(draw(st.integers(0, 2**16)))

    def some(choices, size):
        return [choices[index] for index in random.integers(len(choices), size=size)]

    made = []
    for name in names:
        size = draw(st.sampled_from([0, 1, 3, most // 2, most, most]))
        seconds = np.cumsum(some([0, 0, 1, 1, 2, 3, 5, 11], size)).tolist()
        ids = draw(st.sampled_from([["1"], ["1", "2", "03", None], [1, 2, 3, 4, 5], [1.0, 2.0, None]]))
        made.append(
            feed(
                name,
                seconds=seconds,
                id=pd.Series(ids).iloc[random.integers(len(ids), size=size)].array,
                n=random.integers(-2, 6, size=size),
                v=np.array(some([0.0, 0.5, -1.5, 2.0, 70.25, np.nan], size), float),
                text=pd.Series(["a", "b", "", "it's", None]).iloc[random.integers(5, size=size)].array,
                time=pd.DatetimeIndex([at(second) for second in seconds], tz="UTC").as_unit("us").array,
                geometry=some(geometries, size),
            )
        )
    return made


def conformance(processors, inputs=None, *, polls=False, examples=12):
    """A test from a strategy of processors or chains, and one of lists of feeds. `polls` adds ends of polls."""

    @pytest.mark.filterwarnings("ignore:.*have the same fields and share")
    def test():
        sent = []

        @settings(max_examples=examples * settings.default.max_examples // 30)
        @given(processors, feeds() | feeds(("A", "B")) if inputs is None else inputs, st.integers(0, 2**16))
        def try_one(processor, frames, seed):
            sent.append(check(processor, frames, np.random.default_rng(seed), polls))

        try_one()
        assert any(sent), "No example sent an event, so only empty outputs were compared."

    test.processors = processors
    return test


class Fuse(ge.Processor):
    """Fails on the last event of a call, after every other node has done its work."""

    left = None

    def handle(self, event):
        if Fuse.left is not None:
            Fuse.left -= 1
            if not Fuse.left:
                Fuse.left = None
                raise RuntimeError("blown")
        yield from ()


def check(processor, frames, random, polls):
    untouched = [frame.copy(deep=True) for frame in frames]
    rows = sorted(
        (time, which, row)
        for which, frame in enumerate(frames)
        for row, time in enumerate(frame["received_time"])
    )
    events = [list(ge.events(frame)) for frame in frames]
    sequence = [events[which][row] for _, which, row in rows]
    ends = {
        stop: sequence[stop - 1].definition.name
        for stop in range(1, len(rows) + 1)
        if polls and random.random() < 0.3
    }

    reference = ge.Service({"all": processor})
    expected = play_singly(reference, sequence, ends)
    names = sorted({event.definition.name for sent in expected for event in sent})
    outputs = (
        {name: processor | ge.Input(name, name=f"only {name}") for name in names}
        if len(names) > 1
        else {"all": processor}
    )
    wanted = {
        output: [
            (position, e)
            for position, sent in enumerate(expected)
            for e in sent
            if output in ("all", e.definition.name)
        ]
        for output in outputs
    }

    service = ge.Service({**outputs, "fuse": Fuse()})
    got = {output: [] for output in outputs}
    is_opaque = any(node.traits.opaque for node in graph_of(processor).nodes.values())
    cuts = sorted(
        {
            0,
            len(rows),
            *ends,
            *np.flatnonzero(random.random(len(rows)) < random.choice([0, 0.15, 0.5])).tolist(),
        }
    )
    for start, stop in pairwise(cuts):
        now = sequence[start].received_time
        if start and random.random() < 0.3:
            collect(
                got,
                service.advance(now - (now - sequence[start - 1].received_time) * random.choice([0, 0.5])),
            )
        if stop - start == 1 and random.random() < 0.7:
            call, arguments = service.process, [sequence[start]]
        else:
            shares = [
                [row for _, which, row in rows[start:stop] if which == index] for index in range(len(frames))
            ]
            call, arguments = (
                service.process_batch,
                [frame.iloc[share] for frame, share in zip(frames, shares, strict=True)],
            )
        if random.random() < 0.4:
            Fuse.left = stop - start
            with pytest.raises(RuntimeError, match="blown"):
                call(*arguments)
        collect(got, call(*arguments), wanted, is_opaque)
        if stop in ends:
            collect(got, service.end_poll(sequence[stop - 1].received_time, ends[stop]))
    for output in outputs:
        assert got[output] == [event for _, event in wanted[output]]
    assert_same_state(graph_of(reference), graph_of(service))

    if not polls:
        check_replay(ge.Service(outputs), frames, wanted, reference, random)
    check_restart(processor, sequence[:6])
    reference.reset()
    assert_same_state(graph_of(reference), graph_of(ge.Service({"all": processor})))
    assert play_singly(reference, sequence, ends) == expected
    for frame, before in zip(frames, untouched, strict=True):
        assert_same_frame(frame, before)
    return sum(map(len, expected))


def check_restart(processor, sequence):
    """A restart can be undone and keeps the counts. After one, the node sends what a new one does."""
    graph = graph_of(ge.Service({"all": processor}))
    engine = Engine.joining(graph, Context())
    for event in sequence[:-1]:
        engine.process(event)
    before = engine.fork().graph

    def fails(_):
        engine.restart()
        raise RuntimeError("blown")

    with pytest.raises(RuntimeError, match="blown"):
        engine.atomically(fails, None)
    assert_same_state(before, engine.graph)
    engine.atomically(Engine.restart, engine)
    for name, node in engine.graph.nodes.items():
        assert node.counts == before.nodes[name].counts
    for event in sequence[-1:]:
        assert engine.process(event)["all"] == ge.Service({"all": processor}).process(event)["all"]


def play_singly(service, sequence, ends):
    expected = []
    for stop, event in enumerate(sequence, 1):
        expected.append(service.process(event)["all"])
        if stop in ends:
            expected[-1] += service.end_poll(event.received_time, ends[stop])["all"]
    return expected


def collect(got, outputs, wanted=None, is_opaque=False):
    for output, events in got.items():
        result = outputs[output]
        if isinstance(result, pd.DataFrame):
            due = [event for _, event in wanted[output]]
            if len(result):
                assert_same_frame(result, ge.to_feed(due[len(events) : len(events) + len(result)]))
            elif (
                not is_opaque
                and len({event.definition for event in due}) == 1
                and is_known(result, due[0].definition.name)
            ):
                # An empty frame has the columns that rows would have had.
                assert list(result.columns) == [*due[0], "received_time"]
            result = list(ge.events(result))
        events += result


def is_known(empty, name):
    return "geoevent" in empty.attrs and ge.definition_of(empty).name == name


def check_replay(service, frames, wanted, reference, random):
    playback = Playback(service, frames, batch_size=int(random.choice([2, 7, 1000])), studied=True)
    run = ge.Run(playback)
    for output, pairs in wanted.items():
        assert run.sources(output).tolist() == [position for position, _ in pairs]
        assert len(run[output]) == len(pairs)
        if pairs:
            assert_same_frame(run[output], ge.to_feed([event for _, event in pairs]))
    assert_same_state(graph_of(reference), run._engine.graph)

    # What the batch paths counted, and where, is what the rules say they did.
    engine = playback.state_at(0)
    traces = [playback.trace(position, engine) for position in range(len(playback))]
    told = Counter(
        (visit.node, remark.outcome, trace.position)
        for trace in traces
        for visit in trace.visits
        for remark in visit.remarks
        if remark.outcome
    )
    counted = Counter(
        (node, outcome, position)
        for node in playback.graph.nodes
        for outcome, positions in playback.journal.outcomes(node).items()
        for position in positions.tolist()
    )
    assert told == counted
    for trace in traces:
        for visit in trace.visits:
            if visit.event is not None:
                assert_true_to_its_traits(playback.graph.nodes[visit.node], visit.event, visit.sent)


def assert_true_to_its_traits(node, event, sent):
    traits, given = node.traits, event.definition
    assert sent or traits.hides or traits.is_input
    for made in () if traits.opaque else sent:
        if traits.managed is not None and len(made) != len(event):
            assert made.definition.managed == traits.managed
        if not traits.replaces:
            changed = [
                field
                for field in {*event, *made}
                if field not in made or field not in event or not same(made[field], event[field])
            ]
            definitions = [given, made.definition]
            assert [field for field in changed if not overlap(changed_by(node), [field], definitions)] == []


def same(one, other):
    return one is other or repr(one) == repr(other)


def memories(node):
    keys = [(name, key) for name in ("A", "B") for key in ("1", "2", "03", "3", "4", "5", "a")]
    found = [list(node.remembers(*key)) for key in keys]
    assert {memory.band for each in found for memory in each} <= set(node.traits.bands)
    return found


def assert_same_state(reference, other):
    """`other` may have more nodes, but those of `reference` come first or have the same names."""
    names = list(reference.nodes)
    for name in names:
        assert_same_frame(other.nodes[name].cache_frame(), reference.nodes[name].cache_frame())
        assert memories(other.nodes[name]) == memories(reference.nodes[name])
        assert {k: n for k, n in other.nodes[name].counts.items() if n} == {
            k: n for k, n in reference.nodes[name].counts.items() if n
        }


def assert_same_frame(frame, expected):
    assert type(frame) is type(expected)
    assert frame.attrs == expected.attrs
    assert list(frame.dtypes.items()) == list(expected.dtypes.items()), (frame.dtypes, expected.dtypes)
    assert frame.index.equals(expected.index)
    for name in frame.columns:
        column, wanted = frame[name], expected[name]
        if column.dtype == "geometry":
            assert column.crs == wanted.crs
            assert shapely.to_wkb(np.asarray(column)).tolist() == shapely.to_wkb(np.asarray(wanted)).tolist()
        else:
            pd.testing.assert_series_equal(column, wanted, check_exact=True)
