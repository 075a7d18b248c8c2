"""What all outlier models share: PyOD's names and sign, and a stored form.

A model is a dataclass of its parameters. It knows nothing of scikit-learn, which takes longer to import than
a small scan takes to run. `scikit.py` makes an estimator of each model.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from peerdrift.core.arrays import Floats, Ints, State
from peerdrift.detectors.estimators.matrices import Rows
from peerdrift.detectors.estimators.neighbours import Neighbours

Share = Annotated[float, Field(ge=0, lt=1)]


@dataclass(eq=False, kw_only=True)
class OutlierModel(ABC):
    """A higher score is odder.

    After fitting, `decision_scores_` and `labels_` describe the training rows, and `threshold_` is the score
    that the share `contamination` of them exceeds.
    """

    contamination: Share = 0.1
    _kinds: ClassVar[dict[str, type["OutlierModel"]]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._kinds[cls._kind()] = cls

    @property
    def takes_sparse(self) -> bool:
        return False

    def fit_rows(self, rows: Rows, outliers: Rows | None = None) -> Self:
        """Learn from two or more finite float rows. LUNAR, RAMODO and REPEN also use known `outliers`."""
        has_outliers = outliers is not None and outliers.shape[0] > 0
        self.decision_scores_ = self._learn(rows, outliers if has_outliers else None)
        self.threshold_ = self._threshold()
        self.labels_: Ints = (self.decision_scores_ > self.threshold_).astype(np.int64)
        return self

    @abstractmethod
    def score_rows(self, rows: Rows) -> Floats:
        """The scores of finite float rows of the right width. Each is the same in any batch."""

    def caveats(self) -> list[str]:
        """What about the training rows makes the scores less than they seem."""
        return []

    def state(self) -> State:
        """The parameters and all that was learned, as plain values and arrays."""
        parameters = {field.name: getattr(self, field.name) for field in fields(self) if field.init}
        learned = {name: value for name, value in vars(self).items() if name.endswith("_")}
        return {"kind": self._kind(), "parameters": _store(parameters), "learned": _store(learned)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """`OutlierModel.from_state` restores a model of any kind."""
        model = cls._build(state)
        if not isinstance(model, cls):
            raise ValueError(f"this is the state of a {state['kind']}, not of a {cls._kind()}")
        return model

    @abstractmethod
    def _learn(self, rows: Rows, outliers: Rows | None) -> Floats:
        """Fit, and return the scores of the training rows."""

    def _threshold(self) -> float:
        return float(np.quantile(self.decision_scores_, 1 - self.contamination))

    @classmethod
    def _kind(cls) -> str:
        """The stored name, which a model shares with its estimator."""
        return cls.__name__.removesuffix("Model")

    @classmethod
    def _build(cls, state: State) -> "OutlierModel":
        builders: dict[str, Any] = {"detector": cls._build, "neighbours": Neighbours, "tuple": tuple}
        parameters, learned = (
            {name: builders[tag](value) if tag in builders else value for name, (tag, value) in part.items()}
            for part in (state["parameters"], state["learned"])
        )
        model = cls._kinds[state["kind"]](**parameters)
        vars(model).update(learned)
        return model


def _store(attributes: dict[str, Any]) -> State:
    def tagged(value: Any) -> list[Any]:
        match value:
            case OutlierModel():
                return ["detector", value.state()]
            case Neighbours():
                return ["neighbours", value.reference]
            case tuple():
                return ["tuple", value]
        return ["plain", value]

    return {name: tagged(value) for name, value in sorted(attributes.items())}
