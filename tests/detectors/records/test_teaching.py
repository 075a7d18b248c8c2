"""A false label stops its like from alerting, and a true one is learned as an outlier."""

import numpy as np
import pytest

from peerdrift.state.codec import encode
from tests.detectors.records.streams import Run, gaussian, stream

COUNT = 40_000
HARMLESS = np.arange(5000, COUNT, 1000)
TRUE = np.arange(8500, COUNT, 3000)


def taught(fields, events, labels=3):
    """The places of the alerts after the first few harmless ones were labelled false."""
    cut = HARMLESS[2] + 1
    result = Run(fields).feed(events[:cut])
    for place in HARMLESS[:labels]:
        result.teach(result.alerts[place], is_true=False)
    result.restart()
    return {place for place in result.feed(events[cut:]).alerts if place >= cut}


@pytest.mark.parametrize("planted", [[0, 12, 0], [-12, 0, 0], [40, 0, 0], [12, 0, 9]])
def test_three_false_labels_remove_a_harmless_oddity_and_no_true_one(planted):
    numbers = gaussian(COUNT)
    numbers[HARMLESS, 0] += 12
    numbers[TRUE] += planted
    fields, events = stream(numbers)
    assert taught(fields, events) == set(TRUE)


def test_without_labels_the_oddity_goes_on_alerting():
    numbers = gaussian(COUNT)
    numbers[HARMLESS, 0] += 12
    assert taught(*stream(numbers), labels=0) == set(HARMLESS[3:])


@pytest.mark.parametrize("owner", ["backup", None])
def test_labels_that_all_name_one_entity_excuse_only_that_entity(owner):
    numbers, users = (
        gaussian(COUNT),
        [f"u{user}" for user in np.random.default_rng(0).integers(300, size=COUNT)],
    )
    numbers[[*HARMLESS, *TRUE[:2]], 0] += 12
    for place in HARMLESS:
        users[place] = owner or users[place]
    assert taught(*stream(numbers, users)) == set(TRUE[:2] if owner else [])


def test_a_false_label_on_a_pair_excuses_that_pair_alone():
    services = np.random.default_rng(0).choice(["a", "b"], COUNT)
    methods = np.char.upper(services)
    services[HARMLESS], methods[HARMLESS] = "a", "B"
    services[TRUE[:3]], methods[TRUE[:3]] = "b", "A"
    assert taught(*stream(gaussian(COUNT), service=services, method=methods)) == set(TRUE[:3])


def test_a_true_label_replaces_a_false_one_and_trains_the_network():
    numbers = gaussian(8000)
    numbers[[5000, 6000, 7000], 0] = 12
    fields, events = stream(numbers)
    result = Run(fields).feed(events[:5001])
    result.teach(result.alerts[5000], is_true=False)
    before = result.feed(events[5001:6500]).reference.generation
    result.teach(result.alerts[5000], is_true=True)
    assert list(result.feed(events[6500:]).alerts) == [5000, 7000]
    assert result.reference.generation.number == before.number + 1

    untaught, early = Run(fields).feed(events[:300]), Run(fields)
    early.teach(result.alerts[5000], is_true=True)  # before any record
    networks = [
        encode({"": run.reference.generation.ranking.detector.network_})
        for run in (untaught, early.feed(events[:300]))
    ]
    assert networks[0] != networks[1]


def test_the_like_of_a_true_outlier_does_not_become_normal_by_recurring():
    numbers = gaussian(30_000)
    numbers[6000::150, 0] += 12
    fields, events = stream(numbers)
    result = Run(fields).feed(events[:6001])
    result.teach(result.alerts[6000], is_true=True)
    assert result.feed(events[6001:]).flagged[6000::150].all()
    assert not result.notices
