"""Checking, filling and folding the input of any estimator."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from cohortkit.clock._data import MemoryMatrix
from cohortkit.clock._engine.folds import codes, make_folds
from cohortkit.clock._engine.members import Linear
from cohortkit.clock._engine.training import Training, inverse
from cohortkit.compute import Floats, Ints, root_seed, stream
from cohortkit.errors import InputError, check_count

_FLOATS = [np.float64, np.float32]


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Features are standardised; coefficients are on the input's scale.

    Gaps take the training mean, and a feature missing in over 20% of training samples is not used.
    """

    folds: Any
    random_state: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked(self, x: Any, y: Any, **options: bool) -> tuple[Floats, Floats]:
        return validate_data(  # type: ignore[no-any-return]
            self, x, y, dtype=_FLOATS, ensure_all_finite="allow-nan", ensure_min_samples=2, **options
        )

    def _training(self, x: Floats, y: Floats, groups: Any, *, tuned: bool) -> Training:
        n, p = x.shape
        # Shifting before the cast to float32 keeps the digits of features that lie far from zero.
        self._shift = np.nan_to_num(np.fmin.reduce(x, axis=0)) if x.dtype == np.float64 else np.zeros(p)
        values = x.T if x.dtype == np.float32 else (x - self._shift).T
        matrix = MemoryMatrix(values, np.arange(p).astype(str), np.arange(n).astype(str))
        folds = self._folds(y, groups) if tuned else np.full(n, -1)
        training = Training.of(matrix, np.asarray(y, dtype=float), folds)
        self.mean_ = training.means + self._shift
        return training

    def _folds(self, y: Floats, groups: Any) -> Ints:
        if np.ndim(self.folds):
            folds = codes(np.asarray(self.folds), len(y))
            if len(folds) != len(y) or folds.max() == 0:
                raise InputError("folds must give each sample one of at least two labels.")
            return folds
        check_count("folds", self.folds, 2, 1000)
        donors = codes(None if groups is None else np.asarray(groups), len(y))
        count = max(2, min(self.folds, donors.max() + 1))
        return make_folds(y, count, stream(self._seed()), groups=donors)

    def _seed(self) -> int:
        """scikit-learn also allows None and NumPy's older generator."""
        state = self.random_state
        if state is None or isinstance(state, np.random.RandomState):
            return int(check_random_state(state).randint(2**31 - 1))
        return root_seed(state) % 2**31

    def _unscaled(self, training: Training, model: Linear) -> tuple[Floats, float]:
        coefficients = np.zeros(len(self.mean_))
        coefficients[model.probes] = model.coefficients * inverse(training.scales[model.probes])
        return coefficients, float(model.intercept - coefficients @ self.mean_)

    def _filled(self, x: Any) -> Floats:
        check_is_fitted(self)
        x = validate_data(self, x, dtype=_FLOATS, ensure_all_finite="allow-nan", reset=False)
        return np.where(np.isnan(x), self.mean_, x)
