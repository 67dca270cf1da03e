import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from engine.data.model import Event, label_rows, runs_of
from engine.measure.metrics import quality

# Values that TSB-AD 1.5 and scikit-learn gave; events are inclusive ranges.
CASES = [json.loads(line) for line in Path(__file__).with_name("metrics.jsonl").read_text().splitlines()]
NAN = float("nan")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_metrics_match_those_computed_by_tsb_ad(case):
    events = [Event(first, last + 1) for first, last in case["events"]]
    found = quality(np.array(case["scores"]), events, case["buffer"])
    for metric in ("auc_pr", "auc_roc", "vus_pr", "vus_roc", "range_f1", "affiliation_f1"):
        assert getattr(found, metric) == pytest.approx(case[metric], abs=1e-9)


@st.composite
def recordings(draw):
    """Scores with many ties, and events that are often close to each other and to the ends."""
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    rows = draw(st.sampled_from([2, 9, 60, 400]))
    labels = rng.random(rows) < draw(st.sampled_from([0.03, 0.2, 0.7]))
    assume(0 < labels.sum() < rows)
    scores = (rng.normal(size=rows) + labels).round(draw(st.integers(0, 3)))
    return scores, [Event(start, stop, rng.choice(["stuck", "drift"])) for start, stop in runs_of(labels)]


def plain_vus(scores, events, buffer):
    """The definition, written out with one mask per threshold."""
    rows = np.arange(len(scores))
    labels = label_rows(events, len(rows))
    thresholds = np.sort(scores)[::-1][np.linspace(0, len(rows) - 1, 250).astype(int)]
    flags = scores >= thresholds[:, None]
    areas = []
    for length in range(buffer + 1):
        soft, regions = np.zeros(len(rows)), []
        for event in events:
            distance = np.maximum(event.start - rows, rows - event.stop + 1)
            reached = (distance > 0) & (distance <= length // 2) & ~labels
            soft[reached] += np.sqrt(1 - distance[reached] / length)
            widened = distance <= length // 2
            regions.append(regions.pop() | widened if regions and (regions[-1] & widened).any() else widened)
        soft = np.minimum(soft, 1)
        hits, positives = flags @ (labels + soft), labels.sum() + flags @ soft / 2
        found = np.mean([flags[:, region].any(axis=1) for region in regions], axis=0)
        tpr = np.minimum(hits / positives, 1) * found
        fpr = (flags.sum(axis=1) - hits) / (len(rows) - positives)
        pr_area = np.sum(np.diff(tpr, prepend=0) * hits / flags.sum(axis=1))
        areas.append((pr_area, np.trapezoid([0, *tpr, 1], [0, *fpr, 1])))
    return np.mean(areas, axis=0)


@given(recordings(), st.integers(0, 14))
def test_volumes_follow_their_definition(recording, buffer):
    found = quality(*recording, buffer)
    assert [found.vus_pr, found.vus_roc] == pytest.approx(plain_vus(*recording, buffer), abs=1e-12)


@given(recordings())
def test_areas_match_scikit_learn_overall_and_per_kind(recording):
    scores, events = recording
    labels = label_rows(events, len(scores))
    found = quality(scores, events, 0)
    assert found.auc_pr == pytest.approx(average_precision_score(labels, scores))
    assert found.auc_roc == pytest.approx(roc_auc_score(labels, scores))
    assert found.kind_auc_pr.keys() == {event.kind for event in events}
    for kind, area in found.kind_auc_pr.items():
        judged = ~labels | label_rows([event for event in events if event.kind == kind], len(scores))
        assert area == pytest.approx(average_precision_score(labels[judged], scores[judged]))


@given(recordings())
def test_event_auc_prs_weighted_by_length_average_to_auc_pr(recording):
    found = quality(*recording, 0)
    lengths = [event.stop - event.start for event in recording[1]]
    assert np.average(found.event_auc_pr, weights=lengths) == pytest.approx(found.auc_pr)


def test_an_events_pseudo_value_is_its_influence_on_auc_pr():
    scores, events = np.array([9.0, 7, 8, 1, 2, 3, 7]), [Event(4, 5, "drift"), Event(0, 2)]
    found, labels = quality(scores, events), label_rows(events, len(scores))
    for event, value in zip(events, found.event_auc_pr, strict=True):
        weights = 1 + 1e-6 * label_rows([event], len(scores))
        weights[labels] /= weights[labels].mean()
        slope = (average_precision_score(labels, scores, sample_weight=weights) - found.auc_pr) / 1e-6
        assert (value - found.auc_pr) * (event.stop - event.start) / 3 == pytest.approx(slope, rel=1e-4)
    assert found.kind_auc_pr == pytest.approx({"drift": 1 / 4})


def test_unscored_rows_tie_below_every_real_score():
    events = [Event(1, 2), Event(4, 5)]
    found = quality(np.array([NAN, NAN, NAN, -1e300, -5, -7]), events)
    ranked = quality(np.array([0.0, 0, 0, 1, 3, 2]), events)
    assert found == replace(ranked, range_f1=found.range_f1, affiliation_f1=found.affiliation_f1)
    # The F1s' thresholds are spaced by value, and none flags the lowest.
    lowest = quality(np.array([1.0, 1, 1, 1, 3, 2]), events)
    unscored = quality(np.array([NAN, NAN, NAN, 1, 3, 2]), events)
    assert (unscored.range_f1, unscored.affiliation_f1) == (lowest.range_f1, lowest.affiliation_f1)
    assert found.auc_pr == pytest.approx((1 + 2 / 6) / 2)


def test_a_detector_that_scored_nothing_is_at_chance():
    found = quality(np.full(10, NAN), [Event(2, 5)])
    assert (found.auc_pr, found.auc_roc) == pytest.approx((0.3, 0.5))


def test_touching_events_count_as_one_for_the_volumes():
    scores = np.random.default_rng(0).normal(size=300)
    whole, pieces = quality(scores, [Event(40, 70)]), quality(scores, [Event(55, 70), Event(40, 55)])
    assert (whole.vus_pr, whole.vus_roc) == (pieces.vus_pr, pieces.vus_roc)


@pytest.mark.parametrize(("events", "reason"), [([], "no test row"), ([Event(0, 5)], "every test row")])
def test_one_class_only_is_refused_with_a_reason(events, reason):
    with pytest.raises(ValueError, match=reason):
        quality(np.arange(5.0), events)
