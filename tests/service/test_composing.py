import pandas as pd
import pytest

import geoevent_nb as ge
from tests.builders import at, feed, one_by_one


def mark(text):
    return ge.FieldMapper({"id": "id", "via": f"'{text}'"})


def test_each_event_goes_down_every_branch_before_the_next():
    top = ge.Input()
    diamond = ge.merge(top | mark("left"), top | mark("right"))
    result = diamond.process_batch(feed(seconds=[0, 0], id=["a", "b"]))
    assert (result["id"] + result["via"]).tolist() == ["aleft", "aright", "bleft", "bright"]


def test_branches_run_in_the_order_written_even_if_one_is_the_stem():
    top = mark("stem")
    assert [event["via"] for event in one_by_one(ge.merge(top, top | mark("twig")), feed(seconds=[0]))] == [
        "stem",
        "twig",
    ]
    assert [event["via"] for event in one_by_one(ge.merge(top | mark("twig"), top), feed(seconds=[0]))] == [
        "twig",
        "stem",
    ]


def test_composing_changes_no_operand_and_starts_empty():
    throttle = ge.EventVolumeController()
    throttle.process_batch(feed(seconds=[0]))
    chain = throttle | ge.EveryNth(1)
    assert len(chain.process_batch(feed(seconds=[1], id="T1"))) == 1
    assert throttle.cache["opened"].tolist() == [at(0)]
    assert chain.node("EventVolumeController").cache["opened"].tolist() == [at(1)]
    assert chain.cache["node"].tolist() == ["EventVolumeController", "EveryNth"]


def test_a_shared_branch_runs_once():
    gps = ge.Input("GPS") | ge.EveryNth(2)
    service = ge.Service({"all": gps, "fast": gps | ge.Filter("speed > 1")})
    summary = ge.replay(service, {"GPS": feed(speed=[1, 2, 3])}).summary()
    assert summary["received"].to_dict() == {"Input": 3, "EveryNth": 3, "Filter": 2}


def test_a_node_under_two_upstreams_is_refused():
    shared = ge.EveryNth(2)
    with pytest.raises(ValueError, match="EveryNth is used in two places"):
        ge.merge(ge.Input("A") | shared, ge.Input("B") | shared)


def test_names():
    chain = ge.EveryNth(1) | ge.EveryNth(1, name="EveryNth_2") | ge.EveryNth(1)
    assert list(ge.replay(chain, feed(seconds=[0])).summary().index) == [
        "EveryNth",
        "EveryNth_2",
        "EveryNth_3",
    ]
    with pytest.raises(ValueError, match="Two nodes are named 'x'"):
        ge.EveryNth(1, name="x") | ge.EveryNth(1, name="x")
    with pytest.raises(KeyError, match="Did you mean 'EveryNth_3'"):
        chain.node("everynth3")


def test_repr_rebuilds_the_service():
    gps = ge.Input("GPS") | ge.EventVolumeController(interval=pd.Timedelta(seconds=5), name="slow")
    choice = gps | ge.Choice({"fast": "speed > 1"}, otherwise="rest")
    service = ge.Service(
        {
            "joined": ge.merge(gps, ge.Input("Engine")) | ge.EventJoiner("GPS", "id", "Engine", "id"),
            "fast": choice["fast"],
            "rest": choice["rest"] | ge.EveryNth(2),
        },
        name="Fleet",
    )
    rebuilt = eval(repr(service), {"ge": ge})
    assert repr(rebuilt) == repr(service)
    feeds = {"GPS": feed(seconds=[0, 6, 7, 12], speed=[0, 2, 3, 1]), "Engine": feed(seconds=[1, 8])}
    pd.testing.assert_frame_equal(ge.replay(rebuilt, feeds).summary(), ge.replay(service, feeds).summary())


def test_two_definitions_cannot_share_a_frame_and_the_call_is_undone():
    throttle = ge.EventVolumeController()
    with pytest.raises(ValueError, match=r"two definitions.*Input\('A'\).*FieldMapper"):
        throttle.process_batch(feed("A", seconds=[5]), feed("B", seconds=[6]))
    assert len(throttle.process_batch(feed("A", seconds=[0]))) == 1


def test_an_empty_result_keeps_its_columns_and_dtypes():
    chain = ge.Filter("speed > 5") | ge.FieldMapper({"kph": "speed * 2"})
    full, empty = (chain.process_batch(feed(seconds=[at], speed=[speed])) for at, speed in [(0, 9), (1, 1)])
    assert (len(full), len(empty)) == (1, 0)
    assert empty.dtypes.to_dict() == full.dtypes.to_dict()


@pytest.mark.parametrize(
    "call",
    [
        lambda node, late: node.process_batch(late),
        lambda node, late: one_by_one(node, late),
        lambda node, _: node.advance(at(0)),
    ],
)
def test_the_clock_cannot_run_backwards_across_calls(call):
    node = ge.EveryNth(1)
    node.process_batch(feed(seconds=[9]))
    with pytest.raises(
        ValueError, match=r"EveryNth: received_time runs backwards.*sort_values.*reset.*replay"
    ):
        call(node, feed(seconds=[3]))
    node.reset()
    call(node, feed(seconds=[3]))


@pytest.mark.parametrize(("other", "hint"), [(ge.Filter, "Call it"), ("speed > 5", "inside Filter")])
def test_only_processors_can_be_chained(other, hint):
    with pytest.raises(ValueError, match=hint):
        ge.Input() | other


def test_a_chain_past_the_limit_is_refused():
    def doubled(chain):
        return chain | eval(repr(chain), {"ge": ge})

    chain = ge.EveryNth(1)
    for _ in range(7):
        chain = doubled(chain)
    assert len(one_by_one(chain, feed(seconds=[0]))) == 1
    with pytest.raises(ValueError, match="at most 200 nodes in a row"):
        doubled(chain)
