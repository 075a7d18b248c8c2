"""What the reference records say of attribute values: which are common, and which never go together."""

import numpy as np

from peerdrift.core.arrays import Bools, Floats, Ints
from peerdrift.core.texts import Texts, keys_of
from peerdrift.detectors.estimators.matrices import Matrix
from peerdrift.detectors.kernels import kernel
from peerdrift.detectors.records.cohorts import FIRST_VALUE
from peerdrift.detectors.records.hashed import ENTITY, NO_ENTITY, HashedRecords
from peerdrift.detectors.records.parameters import RecordParameters

MOST_COMMON = 96  # values in all attributes together: each costs a cohort in every generation


class Categories:
    """A value's code is its rank by count. The common ones come first, and the last is an unseen one's."""

    def __init__(self, columns: list[Texts], entities: Ints, parameters: RecordParameters) -> None:
        """The reference records' attributes, and the keys of their entities."""
        self._records, none = len(entities), [np.empty(0, np.int64)]  # there may be no attribute to join
        fields = np.repeat(np.arange(len(columns)), [len(column.codes) for column in columns])
        keys = np.concatenate([column.keys[column.codes] for column in columns] + none)
        keys += fields  # so that one word in two attributes is two values
        self._keys, firsts, places, counts = np.unique(keys, True, True, True)
        order = np.lexsort((firsts, -counts))
        self._codes, self._counts = np.append(order.argsort(), len(order)), np.append(counts[order], 0)
        self._rarities = np.log((self._records + 1) / (self._counts + 1))
        codes, names = self._codes[places], np.concatenate([column.values for column in columns] + none)
        fewest = parameters.fewest(parameters.fewest_records, self._records)
        common = firsts[order][: min(MOST_COMMON, np.count_nonzero(counts >= fewest))]
        self.common: list[tuple[int, str]] = list(zip(fields[common].tolist(), names[common], strict=True))
        # An empty cell is as ordinary as the commonest value, so that it is left out of the judgement.
        commonest = [codes[fields == field].min(initial=len(order)) for field in range(len(columns))]
        self._least_rarity = self._rarities[commonest]

        rows = np.concatenate([column.owners for column in columns] + none)[codes < len(common)]
        codes, held = codes[codes < len(common)], np.zeros((len(common), self._records), np.float32)
        held[codes, rows] = 1
        self.holders = [np.flatnonzero(line > 0).astype(np.uint16) for line in held]
        self._learn_entities(entities[rows], codes, fewest, parameters.neighbours)
        self.together, self.expected = self._pairs(columns, held)
        # Size 0 is at the root of the limit's ratio: among thousands of pairs, some are that rare by chance.
        sizes = 2 * np.log((self.expected + 1) / (self.together + 1)) / np.log(parameters.pair_ratio) - 1
        # A pair that has as many records as a record has neighbours is rare, but not unheard of.
        self._sizes = np.where(self.together <= parameters.neighbours, sizes, 0)

    def read(self, records: HashedRecords, features: Matrix, compared: Ints) -> Floats:
        """For each record, the size of its least likely pair of values, where 1 is the limit.

        The last columns of `features` get -log of the share of each attribute's rarest value. `compared` gets
        the cohort of each common value, which is 1 more than its code.
        """
        sizes = np.zeros(len(features))
        if len(self._least_rarity):
            known = self._keys, self._codes, self._rarities, self._least_rarity
            held = self._is_broad, self._entities, self._is_regular, self._sizes
            _read(records.offsets, records.keys, *known, *held, features, compared, sizes)
        return sizes

    def worst_pair(self, compared: Ints) -> list[int]:
        """The codes of the least likely pair in one record's line of cohorts."""
        codes = compared[FIRST_VALUE:][compared[FIRST_VALUE:] > 0] - 1
        return [int(codes[place]) for place in divmod(self._sizes[np.ix_(codes, codes)].argmax(), len(codes))]

    def share(self, field: int, value: str) -> float:
        place = _find(self._keys, (keys_of(np.array([value], object)) + field)[0])
        return float(self._counts[self._codes[place]] / self._records)

    def _learn_entities(self, owners: Ints, codes: Ints, fewest: int, regular: int) -> None:
        """A value that few entities hold tells of them alone. Only a broad one applies to any entity."""
        entities, places = np.unique(owners, return_inverse=True)
        shape = len(entities) + 1, len(self.common)  # the last line is for any other entity
        counts = np.bincount(places * shape[1] + codes, minlength=shape[0] * shape[1]).reshape(shape)
        # A record with no entity counts as one.
        holders = np.count_nonzero(counts, axis=0) + counts[_find(entities, NO_ENTITY)]
        self._is_broad = holders >= fewest
        is_regular = (counts >= regular) & ~self._is_broad
        kept = np.flatnonzero(is_regular.any(axis=1))
        self._entities, self._is_regular = entities[kept], is_regular[np.append(kept, -1)]

    def _pairs(self, columns: list[Texts], held: Matrix) -> tuple[Floats, Floats]:
        """How many records hold each pair, and how many would if the attributes were unrelated."""
        fields = np.array([field for field, _ in self.common], np.int64)
        filled = np.array([column.lengths > 0 for column in columns], np.float32).reshape(-1, self._records)
        beside = (held @ filled.T)[:, fields].astype(np.float64)  # whole numbers, so the products are exact
        expected = beside * beside.T / np.maximum((filled @ filled.T)[np.ix_(fields, fields)], 1)
        return (held @ held.T).astype(np.float64), np.where(fields[:, None] == fields, 0, expected)


@kernel
def _find(ordered: Ints, key: int) -> int:
    """The key's place, or else the one past the last. This search has no branch to mispredict."""
    first, count = 0, len(ordered)
    while count > 1:
        half = count // 2
        first += half * (ordered[np.uint64(first + half)] <= key)
        count -= half
    return first if count and ordered[first] == key else len(ordered)


@kernel
def _read(
    offsets: Ints,
    keys: Ints,
    known: Ints,
    codes: Ints,
    rarities: Floats,
    least_rarity: Floats,
    is_broad: Bools,
    entities: Ints,
    is_regular: Bools,
    pair_sizes: Floats,
    features: Matrix,
    compared: Ints,
    sizes: Floats,
) -> None:
    for row in range(len(features)):
        first, place = offsets[row, ENTITY], FIRST_VALUE
        entity = _find(entities, keys[first] if offsets[row + 1, ENTITY] > first else NO_ENTITY)
        for field in range(len(least_rarity)):
            rarest = least_rarity[field]
            for value in range(offsets[row, 1 + field], offsets[row + 1, 1 + field]):
                code = codes[_find(known, keys[value] + field)]
                rarest = max(rarest, rarities[code])
                applies = code < len(is_broad) and (is_broad[code] or is_regular[entity, code])
                if applies and place < compared.shape[1]:
                    for other in range(FIRST_VALUE, place):
                        sizes[row] = max(sizes[row], pair_sizes[compared[row, other] - 1, code])
                    compared[row, place], place = 1 + code, place + 1
            features[row, field - len(least_rarity)] = rarest
