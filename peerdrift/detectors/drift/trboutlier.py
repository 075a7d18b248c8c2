"""TRBOutlier as published, on a table."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from peerdrift.core.verdicts import NO_GROUP
from peerdrift.detectors.drift.itemsets import ALPHA, ItemSets, link_matrix, unit_rows
from peerdrift.detectors.drift.paper import carry_ids, cluster, strays
from peerdrift.errors import UsageError


class TRBOutlier:
    """Finds entities that change cluster without the rest of their cluster.

    Liu, Zuo and Peng, "Tensor representation based dynamic outlier detection method in heterogeneous
    network", Journal of Computer Research and Development, 2016.

    Each row of the table is a record. `source` and `target` are the paper's entry: the column of entities,
    and the columns that they are compared by. Any of these may hold lists. Each distinct value of the column
    `window` is one window. `alpha` weighs the indirect item set, and `merge_factor` is the paper's λ.

    >>> papers = pd.DataFrame({"year": [2020] * 5 + [2021] * 5, "author": ["al", "bo", "cy", "di", "ed"] * 2})
    >>> papers["topic"] = ["ai", "ai", "ai", "db", "db"] + ["ai", "ai", "db", "db", "db"]
    >>> found = TRBOutlier("author", "topic", window="year").fit(papers)
    >>> found.outliers_[["window", "entity"]].values.tolist()
    [[2021, 'cy']]
    """

    def __init__(
        self,
        source: str,
        target: str | Sequence[str],
        window: str,
        alpha: float = ALPHA,
        merge_factor: float = 3,
    ) -> None:
        self.source, self.target, self.window = source, target, window
        self.alpha, self.merge_factor = alpha, merge_factor

    def fit(self, table: pd.DataFrame) -> Self:
        """Sets `trees_`, a `WindowTree` by window; `results_`, a row for each entity in each window;
        `outliers_`, the flagged ones among those; and `changes_`, how often each entity was flagged.
        """
        targets = [self.target] if isinstance(self.target, str) else list(self.target)
        self._check(table, targets)
        windows = table.groupby(self.window, observed=True)
        self.trees_ = {key: WindowTree(rows, self.source, targets, self.alpha) for key, rows in windows}

        latest: dict[str, int] = {}
        results, next_id = [], 1
        for key, tree in self.trees_.items():
            before = np.array([latest.get(entity, NO_GROUP) for entity in tree.entities], np.int64)
            clusters = cluster(tree.owners, tree.holdings, self.alpha, self.merge_factor)
            ids = carry_ids(before, clusters, next_id)
            next_id = max(next_id, ids.max(initial=0) + 1)
            latest.update(zip(tree.entities[ids >= 0], ids[ids >= 0].tolist(), strict=True))
            columns = {
                "entity": tree.entities,
                "former": before,
                "cluster": ids,
                "outlier": strays(before, ids),
            }
            results.append(pd.DataFrame({"window": [key] * len(ids), **columns}))
        self.results_ = pd.concat(results, ignore_index=True)
        self.outliers_ = self.results_[self.results_["outlier"]]
        self.changes_ = self.results_.groupby("entity")["outlier"].sum().rename("changes")
        return self

    def _check(self, table: pd.DataFrame, targets: list[str]) -> None:
        for name in (self.window, self.source, *targets):
            if name not in table.columns:
                raise UsageError(f"the table has no column {name!r}; choose from {list(table.columns)}")
        if not targets or table.empty:
            raise UsageError("there is nothing to compare: give at least one row and one target column")
        if missing := table[self.window].isna().sum():
            raise UsageError(
                f"column {self.window!r} is empty in {missing} of the rows; fill it or drop them"
            )
        if not (self.alpha >= 0 and self.merge_factor > 0):
            raise UsageError("alpha must be 0 or more, and merge_factor more than 0")


class WindowTree:
    """One window's index tree. Records go by the table's index, and values as `field=value`."""

    def __init__(self, table: pd.DataFrame, source: str, targets: list[str], alpha: float) -> None:
        (self.entities, owned), *fields = (_layer(table[name]) for name in (source, *targets))
        labels = [f"{name}=" + values for name, (values, _) in zip(targets, fields, strict=True)]
        self.records, self.values = table.index, pd.Index(np.concatenate(labels))
        self.owners, self.holdings = owned.T.tocsr(), hstack([held for _, held in fields], "csr")
        self._item_sets, self._alpha = ItemSets(self.holdings, len(self.entities)), alpha

    def direct(self, entity: str) -> list[Hashable]:
        """The direct item set: the entity's own records."""
        return list(self.records[self._own(entity).indices])

    def indirect(self, entity: str) -> list[Hashable]:
        """The indirect item set: other records with two or more of its values. A sample if it is large."""
        own = self._own(entity)
        return list(self.records[np.unique(self._item_sets.indirect(own, own @ self.holdings).indices)])

    def weights(self, entity: str) -> dict[str, float]:
        weights = self._item_sets.weights(self._own(entity), self._alpha)
        return dict(zip(self.values[weights.indices], weights.data.tolist(), strict=True))

    def similarity(self, one: str, other: str) -> float:
        """The cosine of two entities' weights."""
        first, second = (unit_rows(self._item_sets.weights(self._own(e), self._alpha)) for e in (one, other))
        return float((first * second).sum())

    def records_with(self, value: str) -> list[Hashable]:
        """Up the tree, from a value to the records that hold it."""
        return list(self.records[self._holders(value)])

    def entities_with(self, value: str) -> list[str]:
        """And on to the entities of those records."""
        return list(self.entities[self.owners @ self._holders(value) > 0])

    def _own(self, entity: str) -> Any:
        return self.owners[[self.entities.get_loc(entity)]]

    def _holders(self, value: str) -> Any:
        return self.holdings[:, [self.values.get_loc(value)]].toarray()[:, 0] > 0


def _layer(column: pd.Series) -> tuple[pd.Index, csr_array]:
    """The sorted names, and record by name."""
    cells = column.reset_index(drop=True).explode().dropna().astype(str)
    cells = cells[cells != ""]
    codes, names = pd.factorize(cells, sort=True)
    return names, link_matrix(cells.index.to_numpy(np.int64), codes, (len(column), len(names)))
