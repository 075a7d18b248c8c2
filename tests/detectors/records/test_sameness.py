"""The same events give the same results, whatever the batches and restarts."""

import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from peerdrift.detectors.records.assessment import assess, describe
from peerdrift.detectors.records.cohorts import EVERYBODY, NO_COHORT, Cohorts
from peerdrift.detectors.records.generation import Generation
from peerdrift.state.codec import decode, encode
from tests.detectors.records.streams import Run, eventful_stream

COUNT, NEIGHBOURS = 13_000, 5


def outcome(result):
    alerts = {place: finding[:2] for place, finding in result.findings.items()}, result.notices
    return result.scores.tobytes(), result.flagged.tobytes(), alerts, result.saved()


@pytest.fixture(scope="module")
def whole():
    fields, events = eventful_stream(COUNT)
    result = Run(fields).feed(events, COUNT)
    assert len(result.alerts) > 10
    assert len(result.notices) == 1
    return events, result


@pytest.mark.parametrize("batch", [1, 64, 4096])
def test_the_batch_size_does_not_matter(whole, batch):
    events, expected = whole
    assert outcome(Run(expected.fields).feed(events, batch)) == outcome(expected)


def test_restarts_do_not_matter(whole):
    events, expected = whole
    result = Run(expected.fields)
    cuts = sorted({0, 255, COUNT, *expected.notices, *range(100, COUNT, 211)})
    for start, end in pairwise(cuts):
        result.restart()
        result.feed(events[start:end]).feed(events[:0])
    assert outcome(result) == outcome(expected)


def test_a_records_place_in_its_file_does_not_matter(whole):
    events, expected = whole
    result = Run(expected.fields).feed(replace(events, row=events.row[::-1]))
    assert outcome(result)[:3] == outcome(expected)[:3]
    assert encode(result.detector.generation.state()) == encode(expected.detector.generation.state())


def test_a_stored_generation_scores_a_record_by_itself(whole):
    generation = whole[1].detector.generation
    stored = encode(generation.state())
    loaded = Generation.from_state(decode(stored))
    ordinary = {"team": 1, "tags": ["t0"], "x0": 8, "x1": 0, "x2": 1}
    assert loaded.score_one(ordinary) == generation.score_one(ordinary) < 3
    assert loaded.score_one({**ordinary, "x1": 1e6}) > 8
    assert np.isfinite(loaded.score_one({}))
    assert encode(loaded.state()) == stored


def test_any_record_can_be_described_and_that_changes_nothing(whole):
    events, result = whole
    fresh = Run(result.fields)
    fresh.detector.update(events[:500])
    before, assignment = fresh.saved(), fresh.detector.assignments[-1]
    assert assignment.ordinals.tolist() == list(range(255, 500))
    sent = pickle.loads(pickle.dumps(assignment._replace(generation=None)))
    assignment = sent._replace(
        generation=Generation.from_state(decode(encode(assignment.generation.state())))
    )
    scores = assess(fresh.scope, assignment).records.scores
    assert scores.tolist() == result.scores[255:500].tolist()
    alerts = [describe(fresh.scope, assignment, row, score) for row, score in enumerate(scores)]
    assert all(" has x" in alert.summary for alert in alerts)
    assert fresh.saved() == before


@given(st.integers(0, 99), st.integers(NEIGHBOURS, 900), st.floats(0, 2))
def test_the_search_that_ends_early_equals_the_obvious_one(seed, size, near):
    random = np.random.default_rng(seed)
    points, queries = (random.normal(size=(count, 3)).astype(np.float32) for count in (1000, 20))
    queries[random.random(queries.shape) < 0.2] = np.nan
    members, weights = random.permutation(1000)[:size], np.array([[1, 1, 1], [2, 0.5, 1]], np.float32)
    cohorts = Cohorts(points, [np.arange(1000), members], weights, NEIGHBOURS)
    found, _ = cohorts.search(queries, np.tile([EVERYBODY, 1, NO_COHORT], (20, 1)), np.full(2, near))
    assert not found[:, 2].any()
    for cohort, own in enumerate([points, points[members]]):
        distances = np.sqrt(np.nansum(((queries[:, None] - own) * weights[cohort]) ** 2, axis=2))
        expected = np.maximum(np.sort(distances)[:, :NEIGHBOURS].mean(axis=1), near)
        np.testing.assert_allclose(np.maximum(found[:, cohort], near), expected, rtol=1e-5, atol=1e-6)
