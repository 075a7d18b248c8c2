"""The outlier models as scikit-learn estimators, which check their parameters and their input."""

import warnings
from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import TypeAdapter, ValidationError
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from peerdrift.core.arrays import Floats, Ints
from peerdrift.detectors.estimators.dbscan import DBSCANModel
from peerdrift.detectors.estimators.knn import KNNModel
from peerdrift.detectors.estimators.lof import LOFModel
from peerdrift.detectors.estimators.lunar import LUNARModel
from peerdrift.detectors.estimators.matrices import Matrix, Rows
from peerdrift.detectors.estimators.model import OutlierModel
from peerdrift.detectors.estimators.ramodo import RAMODOModel
from peerdrift.detectors.estimators.repen import REPENModel
from peerdrift.detectors.estimators.sp import SpModel


class OutlierEstimator(BaseEstimator, OutlierModel):  # type: ignore[misc]  # scikit-learn ships no types
    """`predict` gives 1 for an outlier and 0 for an inlier."""

    _kinds: ClassVar[dict[str, type[OutlierModel]]] = {}  # so that `from_state` gives estimators

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.takes_sparse
        return tags

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn from the rows of `X`. `y` is ignored."""
        return self._fit(X, None)

    def decision_function(self, X: ArrayLike) -> Floats:
        """The scores of new rows. Each is the same to the last bit in any batch."""
        return self.score_rows(self._new_rows(X))

    def predict(self, X: ArrayLike) -> Ints:
        return (self.decision_function(X) > self.threshold_).astype(np.int64)

    def fit_predict(self, X: ArrayLike, y: object = None) -> Ints:
        return self.fit(X).labels_

    def _fit(self, X: ArrayLike, outliers: ArrayLike | None) -> Self:
        _check_parameters(self)
        rows = self._validated(X, reset=True, ensure_min_samples=2)
        has_outliers = outliers is not None and np.shape(outliers)[0] > 0
        self.fit_rows(rows, self._validated(outliers, reset=False) if has_outliers else None)
        for caveat in self.caveats():
            warnings.warn(caveat, stacklevel=3)
        return self

    def _new_rows(self, X: ArrayLike) -> Rows:
        check_is_fitted(self)
        return self._validated(X, reset=False)

    def _validated(self, X: object, **checks: Any) -> Rows:
        sparse = "csr" if self.takes_sparse else False
        rows = validate_data(self, X, accept_sparse=sparse, dtype=[np.float64, np.float32], **checks)
        return csr_array(rows) if issparse(rows) else rows


class SemiSupervisedEstimator(OutlierEstimator):
    def fit(self, X: ArrayLike, y: object = None, *, outliers: ArrayLike | None = None) -> Self:
        """Learn from the rows of `X`. Rows known to be `outliers` join the negatives. `y` is ignored."""
        return self._fit(X, outliers)


class KNN(OutlierEstimator, KNNModel):
    __doc__ = KNNModel.__doc__


class LOF(OutlierEstimator, LOFModel):
    __doc__ = LOFModel.__doc__


class DBSCAN(OutlierEstimator, DBSCANModel):
    __doc__ = DBSCANModel.__doc__


class Sp(OutlierEstimator, SpModel):
    __doc__ = SpModel.__doc__


class LUNAR(SemiSupervisedEstimator, LUNARModel):
    __doc__ = LUNARModel.__doc__


class RAMODO(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SemiSupervisedEstimator, RAMODOModel):  # type: ignore[misc]
    __doc__ = RAMODOModel.__doc__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def transform(self, X: ArrayLike) -> Matrix:
        return self.transform_rows(self._new_rows(X))

    @property
    def _n_features_out(self) -> int:
        """For `get_feature_names_out`, without which a pipeline cannot `set_output`."""
        return len(self.bias_)


class REPEN(RAMODO, REPENModel):
    __doc__ = REPENModel.__doc__


def _check_parameters(model: OutlierModel) -> None:
    """Each must be what its annotation says."""
    for field in (field for field in fields(model) if field.init):
        annotation: Any = field.type
        value = getattr(model, field.name)
        try:
            TypeAdapter(annotation).validate_python(_plain(value), strict=True)
        except ValidationError as error:
            raise ValueError(
                f"The {field.name!r} parameter of {type(model).__name__} cannot be {value!r}. "
                f"{error.errors()[0]['msg']}."
            ) from None
        if isinstance(value, OutlierModel):
            _check_parameters(value)


def _plain(value: object) -> object:
    """A grid of parameters often holds NumPy's numbers."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
