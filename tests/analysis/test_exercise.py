"""An exercise's verdicts, on services that no lesson has."""

import pandas as pd
import pytest

import geoevent_nb as ge

LAP, FENCES = ge.datasets.campus(), ge.datasets.campus_fences()
TAGGER, NAMED = ge.GeoTagger(FENCES, "exit", field="fence"), ge.Filter("fence IS NOT NULL")


def cars(*speeds, ids="a"):
    ids = (ids * len(speeds))[: len(speeds)]
    return ge.as_feed(pd.DataFrame({"id": list(ids), "speed": speeds}), "Cars", every="10s")


def speeding(**options):
    return ge.Exercise("Over 50?", cars(40, 60, 70), solution=ge.Filter("speed > 50"), **options)


def test_an_answer_written_another_way_is_right():
    verdict = speeding().check(ge.Filter("NOT speed <= 50", name="Mine") | ge.NoOperation())
    assert verdict and verdict.position is None and repr(verdict).startswith("Correct.")


@pytest.mark.parametrize("wrap", [lambda feed: feed, lambda feed: [feed], lambda feed: [{"Cars": feed}]])
def test_a_second_feed_catches_a_lucky_threshold(wrap):
    lucky = ge.Filter("speed > 55")
    assert speeding().check(lucky)
    verdict = speeding(also_on=wrap(cars(80, 52, ids="ab"))).check(lucky)
    assert (bool(verdict), verdict.position, verdict.track) == (False, 1, "b")
    assert "second feed" in repr(verdict) and "speed > 55 is false" in repr(verdict)


def test_a_fault_fails_although_no_feed_shows_it():
    lucky = ge.Filter("lon > -180") | TAGGER | NAMED
    assert ge.compare(lucky, TAGGER | NAMED, LAP).empty
    assert "only by luck" in repr(ge.Exercise("Exits?", LAP, solution=TAGGER | NAMED).check(lucky))
    assert ge.Exercise("Exits?", LAP, solution=lucky).check(lucky), "The solution has the same fault."


def test_only_the_named_fields_must_agree():
    doubled = ge.Filter("speed > 50") | ge.FieldCalculator("speed * 2", field="speed")
    assert "Its speed is 120, and should be 60" in repr(speeding().check(doubled))
    assert speeding(fields="id").check(doubled)


def test_what_a_node_makes_from_its_name_is_no_difference():
    exercise = ge.Exercise("Incidents?", cars(40, 60, 70, 30), solution=ge.IncidentDetector("speed > 50"))
    assert exercise.check(ge.IncidentDetector("speed > 50", name="Mine"))
    assert exercise.check(ge.IncidentDetector("speed > 65")).position == 1


def test_outputs_are_matched_by_name():
    fast, slow = ge.Filter("speed > 50"), ge.Filter("speed <= 50")
    exercise = ge.Exercise("Split.", cars(40, 60), solution=ge.Service({"fast": fast, "slow": slow}))
    assert exercise.check(ge.Service({"slow": slow, "fast": fast}))
    assert not exercise.check(ge.Service({"fast": slow, "slow": fast}))
    assert not exercise.check(ge.Service({"fast": fast}))
    assert "Give them the same names" in repr(exercise.check(fast))


def test_a_timers_alert_is_placed_at_its_time_and_its_own_track():
    feed = cars(*[50] * 8, ids="abbbbbbb")
    exercise = ge.Exercise("Silent?", feed, solution=ge.TrackGapDetector("30s", check_every="5s"))
    verdict = exercise.check(ge.TrackGapDetector("10min", check_every="5s"))
    assert verdict.track == "a" and "UTC, for track a" in repr(verdict)


def test_a_tables_rows_must_agree_although_its_events_do():
    exercise = ge.Exercise(
        "Keep.", cars(40, 60, ids="ab"), solution=ge.UpdateFeature(delete_where="speed < 50")
    )
    verdict = exercise.check(ge.UpdateFeature())
    assert verdict.track == "a" and "1 row is left in the table" in repr(verdict)


@pytest.mark.parametrize(("said", "position"), [("Too many nodes.", None), (("Too many nodes.", 2), 2)])
def test_require_says_what_is_wrong_and_where(said, position):
    exercise = speeding(require=lambda run: said if len(run.summary()) > 1 else None)
    verdict = exercise.check(ge.Filter("speed > 50") | ge.NoOperation())
    assert not verdict and verdict.position == position and "Too many nodes." in repr(verdict)


def test_a_learners_text_stays_text():
    html = speeding().check(ge.Filter("speed > 65", name="<img src=x>"))._repr_html_()
    assert "&lt;img src=x&gt;" in html and "<img" not in html


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fields": ["sped"]}, "no field 'sped'. Did you mean 'speed'"),
        ({"choices": [ge.NoOperation()]}, "dict from a label"),
        ({"choices": {"A": "speed > 5"}}, "The choice 'A' is no service"),
        ({"require": "short"}, "require is a function"),
        ({"require": lambda run: True}, "It gave True"),
        ({"require": lambda run: "Too slow."}, "solution does not meet require: Too slow"),
        ({"hints": [3]}, "hints"),
    ],
)
def test_a_trainers_mistake_is_told_at_once(options, words):
    with pytest.raises(ge.InputError, match=words):
        speeding(**options)


def test_a_label_that_is_no_choice_and_a_page_with_no_choices_are_refused(tmp_path):
    with pytest.raises(ge.InputError, match="Did you mean 'Fast'"):
        speeding(choices={"Fast": ge.NoOperation()}).check("fats")
    with pytest.raises(ge.InputError, match="give the exercise choices"):
        speeding().save(tmp_path / "page.html")
    assert list(tmp_path.iterdir()) == []
