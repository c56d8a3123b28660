"""A replay edits no real layer, whoever holds it, and asks it each question once."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import geoevent_nb as ge
from geoevent_nb.model.rehearsal import LayerAnswers
from tests.builders import feed, values
from tests.fake_arcgis import FakeArcGIS

EVENTS = feed(id=list("aba"))


@pytest.fixture
def server():
    with FakeArcGIS({"id": "String", "driver": "String"}, [{"id": "a", "driver": "Ada"}]) as fake:
        yield fake


class Holder(ge.Processor):
    def __init__(self, node):
        self.node = node

    def handle(self, event):
        yield from self.node.process(event)


class Threaded(ge.Processor):
    def __init__(self, layer):
        self.layer = layer

    def handle(self, event):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(self.layer.apply_edits, adds=[{"id": event["id"]}]).result()
        yield event


def enclosing(url):
    layer = ge.FeatureLayer(url)

    class Enclosing(ge.Processor):
        def handle(self, event):
            ge.poll_features(layer, "id = 'a'", delete=True)
            yield event

    return Enclosing()


WRITERS = {
    "a node": lambda url: Holder(ge.UpdateFeature(layer=url)),
    "a thread": lambda url: Threaded(ge.FeatureLayer(url)),
    "a closure": enclosing,
}
REPLAYS = {
    "replay": lambda service: ge.replay(service, EVENTS).explain(1),
    "lint": lambda service: ge.lint(service, EVENTS),
    "compare": lambda service: ge.compare(service, service, EVENTS),
    "sweep": lambda service: ge.sweep(service | ge.EveryNth(1), EVENTS, n=[1, 2]),
    "Stepper": lambda service: ge.Stepper(service, EVENTS).step(),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_no_kind_of_replay_edits_a_layer_and_a_direct_call_still_does(server, writer):
    service = WRITERS[writer](server.url)
    for replay in REPLAYS.values():
        replay(service)
    assert server.count("applyEdits") == 0
    service.process_batch(EVENTS)
    assert server.count("applyEdits") > 0


def test_a_processor_that_holds_a_layer_passes_its_check(server):
    ge.check_processor(Threaded(ge.FeatureLayer(server.url)), EVENTS)
    assert server.count("applyEdits") == 0


def test_a_table_that_a_processor_holds_is_written_only_as_a_copy():
    table = ge.FeatureTable()
    run = ge.replay(Holder(ge.UpdateFeature(layer=table)), EVENTS)
    assert len(run.output) == 3 and len(table) == 0


def test_a_live_run_edits_while_a_replay_is_at_work(server):
    layer, inside, done = ge.FeatureLayer(server.url), threading.Event(), threading.Event()

    class Slow(ge.Processor):
        def handle(self, event):
            inside.set()
            done.wait(30)
            layer.apply_edits(adds=[{"id": "replayed"}])

    with ThreadPoolExecutor(1) as pool:
        replay = pool.submit(ge.replay, Slow(), EVENTS)
        inside.wait(30)
        ge.Live(ge.UpdateFeature(layer=layer), [{"id": "live"}]).start().stop()
        done.set()
        replay.result()
    assert server.sql("SELECT id FROM t") == [("a",), ("live",)]


def test_replays_that_share_answers_ask_for_a_key_once(server):
    def enricher():
        return ge.FieldEnricher(server.url, "id", "id", "driver")

    with LayerAnswers().shared():
        ge.replay(enricher(), EVENTS)
        server.sql("UPDATE t SET driver = 'Bo'")
        assert values(ge.replay(Holder(enricher()), EVENTS).output["driver"]) == ["Ada", None, "Ada"]
        assert server.count("query") == 1
        assert values(enricher().process_batch(EVENTS)["driver"]) == ["Bo", None, "Bo"]
    server.log.clear()
    ge.compare(enricher(), enricher(), EVENTS)
    assert server.count("query") == 1
