"""Each fast part beside the slow, obvious way to the same result."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from peerdrift.config.fields import Fields
from peerdrift.core.events import Events
from peerdrift.core.texts import Texts
from peerdrift.detectors.drift import itemsets, paper, ranges
from peerdrift.detectors.drift.forecast import Forecast
from peerdrift.detectors.drift.itemsets import ItemSets, unit_rows
from peerdrift.detectors.drift.matrices import LANES, Rows
from peerdrift.detectors.drift.odds import Odds, move_ratios
from peerdrift.detectors.drift.parameters import DriftParameters
from peerdrift.detectors.drift.profiles import GroupProfiles
from peerdrift.detectors.drift.totals import GroupTotals
from peerdrift.detectors.drift.tree import Links
from tests.detectors.drift.streams import Stream, judge, name, read, records_of

SEEDS = st.integers(0, 1000)


def links(random, rows, columns, density):
    return csr_array((random.random((rows, columns)) < density).astype(np.float32))


def topical(random, topics, homes, records):
    """Entity by record, and record by word. A record holds three of the ten words of its entity's topic."""
    owners = np.repeat(np.arange(len(homes)), records)
    words = np.array([np.sort(random.choice(topics[homes[owner]], 3, replace=False)) for owner in owners])
    ones, rows = np.ones(words.size, np.float32), np.arange(len(owners))
    return csr_array((ones[rows], (owners, rows))), csr_array(
        (ones, (rows.repeat(3), words.ravel())), (len(rows), 1000)
    )


CELLS = st.lists(st.sampled_from("abcd"), max_size=2, unique=True)


@given(
    st.lists(st.tuples(st.sampled_from(["", "x", "y"]), CELLS, CELLS, st.integers(0, 9)), min_size=1), SEEDS
)
def test_a_tree_has_each_owned_record_once_however_its_rows_come(rows, cut):
    ids, entities, values, numbers = zip(*rows, strict=True)
    ids, numbers = Texts.from_cells([list(each) for each in ids]), np.array(numbers)
    texts = Texts.from_cells(entities), (Texts.from_cells(values),)
    events = Events.unnamed(numbers, np.arange(len(rows)), ids, *texts, numbers[:, None] * 1.0)
    fields = Fields(time="t", entity="e", attributes=("a",), numbers=("n",))
    _, usage = read(fields, [events[: cut % len(rows)], events[cut % len(rows) :]])

    records, expected, [edges] = {}, {}, usage.dictionary.edges
    for place, (key, *content) in enumerate(rows):
        records.setdefault(key or place, []).append(content)
    for entities, values, numbers in (zip(*record, strict=True) for record in records.values()):
        for entity in set().union(*entities):
            own_range = ranges.names(edges)[edges.searchsorted(max(numbers))]
            expected.setdefault(entity, []).append({own_range}.union(*values))
    assert records_of(usage) == expected


def dense(matrix, values):
    table = np.zeros((matrix.height, values))
    table[matrix.rows, matrix.columns] = matrix.data
    assert np.count_nonzero(table) == len(matrix.data)
    return table


@given(SEEDS)
def test_sparse_rows_work_as_dense_tables_do(seed):
    random = np.random.default_rng(seed)
    tables = one, other = random.integers(1, 900, (2, 6, 9)) * (random.random((2, 6, 9)) < 0.3) / 256
    first, second = (
        Rows(each.indptr.astype(np.uint32), each.indices.astype(np.uint16), each.data.astype(np.float32))
        for each in map(csr_array, tables)
    )
    rows, moves, places = random.integers(6, size=4), random.integers(-1, 4, 9), random.integers(-1, 2, 6)
    halved = np.rint(one * 128) / 256
    assert (dense(Rows.concat([first.take(rows), second]), 9) == np.vstack([one[rows], other])).all()
    assert (dense(first.fold(np.full(6, 0.5), 0.3, second, 9), 9) == halved * (halved >= 0.3) + other).all()
    assert (dense(first.renumber(moves), 4) == one @ (moves[:, None] == np.arange(4))).all()
    assert (first.at(second, 9) == one[other > 0]).all()
    assert (first.by_group(places, 2, 9)[0] == (places == np.arange(2)[:, None]) @ one).all()


def test_a_value_in_a_list_counts_for_less_and_repeats_are_damped():
    cells = [list("abcd"), ["a"], ["a"], list("abcd")]
    entities, places = Texts.from_cells([["x"], ["x"], ["x"], ["y"]]), np.arange(4)
    events = Events.unnamed(
        places, places, Texts.blank(4), entities, [Texts.from_cells(cells)], np.empty((4, 0))
    )
    usage = read(Fields(time="t", entity="e", attributes=("a",)), [events])[1]
    assert dense(usage.counts, 5).tolist() == [[0, 3, 1, 1, 1], [0, 1, 1, 1, 1]]
    np.testing.assert_allclose(dense(usage.weights, 5)[0], np.log2([1, 3.5, 1.5, 1.5, 1.5]), atol=1 / 512)


@given(SEEDS)
def test_a_small_indirect_item_set_is_exact(seed):
    random = np.random.default_rng(seed)
    owners, holdings = links(random, 8, 20, 0.1), links(random, 20, 10, 0.25)
    values = (owners @ holdings).toarray() > 0
    expected = (values.astype(int) @ holdings.toarray().T >= 2) & (owners.toarray() == 0)
    found = ItemSets(holdings, 8).indirect(owners, owners @ holdings)
    np.testing.assert_allclose(found.toarray(), expected)


def test_a_sampled_indirect_item_set_gives_nearly_the_same_weights(monkeypatch):
    random = np.random.default_rng(0)
    owners, holdings = topical(random, random.permutation(40).reshape(4, 10), np.arange(600) % 4, 2)
    exact = ItemSets(holdings, 600)
    monkeypatch.setattr(itemsets, "EXACT_UP_TO", 0)
    sampled = ItemSets(holdings, 600)
    assert sampled.indirect(owners, owners @ holdings).nnz < exact.indirect(owners, owners @ holdings).nnz / 2
    assert (unit_rows(exact.weights(owners)) * unit_rows(sampled.weights(owners))).sum(axis=1).min() > 0.99


def test_entities_beyond_the_linkage_join_their_cluster(monkeypatch):
    monkeypatch.setattr(paper, "MOST_LINKED", 50)
    random, homes = np.random.default_rng(0), np.arange(300) % 4
    owners, holdings = topical(random, random.permutation(40).reshape(4, 10), homes, 10)
    clusters = paper.cluster(owners, holdings, 0.5, 10)
    assert len(set(zip(homes, clusters, strict=True))) == len(set(clusters)) == 4


def slow_scores(usage, past, fit, tuning):
    """The formulas of the docs, on dense tables, one entity at a time. Its groups are numbered from 1."""
    now, history, field_of = (
        dense(usage.weights, len(usage.dictionary)),
        dense(past.history, len(usage.dictionary)),
        usage.dictionary.field_of,
    )
    homes, sizes = past.groups - 1, np.bincount(past.groups)[1:]
    members = [homes == group for group in range(len(sizes))]

    def mass(weights):
        return np.bincount(field_of, weights)[field_of]

    def everybodys(table):
        return (table.sum(axis=0) + tuning.unseen) / mass(table.sum(axis=0) + tuning.unseen)

    def profile(table, group, without):
        holders = np.maximum(*((each[members[group]] > 0).sum(axis=0) for each in (now, history)))
        lean = tuning.lean + tuning.lean_per_lone_value * mass(holders == 1)
        weights = table[members[group] & (np.arange(len(table)) != without)].sum(axis=0)
        return (weights + lean * everybodys(table)) / (mass(weights) + lean)

    present, ratios = now + tuning.past_weight * history, []
    for row, (used, before) in enumerate(zip(now, history, strict=True)):
        lifts = [np.log(profile(history, group, row) / everybodys(history)) for group in range(len(sizes))]
        membership = sizes * np.exp(tuning.sharpness * (lifts @ (before / (mass(before) + tuning.lean))))
        groups = [profile(present, group, row) for group in range(len(sizes))]
        peers = membership @ groups / membership.sum()
        stay = before / mass(before) + fit.peer_share[field_of] * (peers - before / mass(before))
        evidence = used ** fit.repeat_power[field_of] * np.maximum(mass(used), 1) ** -tuning.temper
        evidence *= (
            mass(before) / mass(before + used) * (tuning.single_record if usage.records[row] == 1 else 1)
        )
        places = np.array([*groups, (everybodys(present) + usage.dictionary.is_pool) / 2, peers])
        *moved, like_peers = ((1 + tuning.moved_share * (places / stay - 1)) ** evidence).prod(axis=1)
        moved[homes[row]] = 0
        ratios.append(moved / (1 + tuning.like_peers * (like_peers - 1)))

    priors = [
        np.append(sizes / sizes.sum() * (np.arange(len(sizes)) != home), tuning.elsewhere) for home in homes
    ]
    odds = np.array([ratio * prior for ratio, prior in zip(ratios, priors, strict=True)])
    went = odds / (1 + odds.sum(axis=1, keepdims=True))
    for row, home in enumerate(homes):
        others = went[members[home]].sum(axis=0) - went[row]
        company = np.maximum(others - max(1, tuning.least_split / 2 * sizes[home]), 0) / sizes[home]
        yield np.log(odds[row].sum() / (1 + company @ ratios[row]))


@pytest.mark.parametrize(("seed", "group_count"), [(0, 3), (1, 3), (2, LANES)])
def test_scores_follow_the_formulas(seed, group_count):
    stream = Stream(
        entities=30, groups=3, records=12, moves=dict.fromkeys([0, 3, 6, 9, 1], (2, 2, 1)), seed=seed
    )
    detector, tuning = stream.detector(), DriftParameters()
    for index in range(2):
        judge(detector, stream.events(index), index)
    events = stream.events(2)
    events = events[
        (events.entities.firsts() != name(1))
        | (events.row == events.row[events.entities.firsts() == name(1)][0])
    ]
    model, usage = read(stream.fields, [events], detector.state())
    past = replace(usage.past, groups=np.arange(30) % group_count + 1)
    totals = GroupTotals.of(usage, past, np.ones(30, bool))
    groups = GroupProfiles(totals, usage.dictionary, tuning)
    forecast = Forecast.of(usage.weights, past.history, totals.places, groups)
    ratios = move_ratios(usage, np.arange(30), forecast, model.rule.fit, groups)
    odds = Odds.of(usage, np.arange(30), ratios, totals)
    assert (odds.scores < odds.alone - 1).any() or group_count > 3
    np.testing.assert_allclose(odds.scores, list(slow_scores(usage, past, model.rule.fit, tuning)), atol=1e-3)


def test_ranges_stay_until_one_is_crowded_and_never_grow_without_bound():
    random = np.random.default_rng(0)
    edges = ranges.refine(np.empty(0), random.normal(1000, 1, 500), DriftParameters())
    assert ranges.refine(edges, random.normal(1000.5, 1, 500), DriftParameters()) is edges
    assert set(edges) < set(ranges.refine(edges, random.normal(2000, 1, 500), DriftParameters()))
    for step in range(20):
        edges = ranges.refine(edges, step * 1e4 + random.random(500), DriftParameters())
    assert len(edges) <= ranges.MOST_EDGES


def test_a_number_that_is_missing_or_has_no_edges_is_in_no_range():
    nothing = Links(np.zeros(3, np.uint32), np.empty(0, np.uint32))
    numbers, edges = np.array([[1, 2], [2, np.nan]]), (np.empty(0), np.array([2.0]))
    found = ranges.linked(nothing, numbers, edges, [[], [7, 8]])
    assert (found.starts.tolist(), found.targets.tolist()) == ([0, 1, 1], [7])


def test_a_number_that_few_records_have_is_cut_by_all_of_them():
    stream = Stream(entities=4000, numbers=("bytes", "refund"))
    events = stream.events(0)
    events.numbers[:, 1] = np.nan
    events.numbers[:80, 1] = np.arange(80)
    edges = read(stream.fields, [events])[1].dictionary.edges[1]
    assert edges.tolist() == ranges.refine(np.empty(0), np.arange(80.0), DriftParameters()).tolist()


def test_one_long_list_makes_no_room_in_the_rows_of_others():
    cells = [[f"v{value}" for value in range(2000)]] * 2 + [["v0"]] * 2000
    places, entities = np.arange(len(cells)), Texts.from_cells([[name(row)] for row in range(len(cells))])
    texts = Texts.blank(len(cells)), entities, [Texts.from_cells(cells)]
    events = Events.unnamed(places, places, *texts, np.empty((len(cells), 0)))
    counts = read(Fields(time="t", entity="e", attributes=("a",)), [events])[1].counts
    assert len(counts.data) == 6000
    assert len(counts.data.base) < 2 * 6000
