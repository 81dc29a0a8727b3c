"""The elastic net, ridge and their stack."""

from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target

from cohortkit.clock._engine.age_scale import to_years
from cohortkit.clock._engine.binomial import FLOOR, binomial_paths, calibrated
from cohortkit.clock._engine.elastic_net import elastic_net
from cohortkit.clock._engine.members import Linear, Member
from cohortkit.clock._engine.path import Search
from cohortkit.clock._engine.ridge import PENALTIES, ridge
from cohortkit.clock._engine.training import Training
from cohortkit.clock._estimators.base import Estimator
from cohortkit.clock._stages.recipe import Recipe, combine, learn
from cohortkit.compute import Floats, workers
from cohortkit.errors import InputError


class _SingleClock(RegressorMixin, Estimator):  # type: ignore[misc]
    penalty: float | None
    log_linear: bool
    jobs: int | None

    def _learn(self, training: Training) -> Member:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to ages `y`. Samples that share a value of `groups` stay in one fold."""
        x, y = self._checked(X, y, y_numeric=True)
        if self.log_linear and y.min() <= -1:
            raise InputError("log_linear needs every age to be above -1.")
        with workers(self.jobs):
            training = self._training(x, y, groups, tuned=self.penalty is None)
            member = self._learn(training)
        assert member.linear is not None and member.tuning is not None
        self.coef_, self.intercept_ = self._unscaled(training, member.linear)
        self.penalties_, self.penalty_ = member.tuning.penalties, member.tuning.penalties[member.tuning.best]
        self.errors_ = self.penalty_1se_ = None
        if self.penalty is None:
            self.errors_ = member.tuning.errors
            limit = self.errors_.min() + _std_error_of_folds(member, training)
            self.penalty_1se_ = self.penalties_[self.errors_ <= limit].max()
        return self

    def predict(self, X: Any) -> Floats:
        """Ages in years."""
        score = self._filled(X) @ self.coef_ + self.intercept_
        return to_years(score) if self.log_linear else np.asarray(score)


class ElasticNetClock(_SingleClock):
    """The elastic net in glmnet's convention, tuned by cross-validated mean absolute error.

    Parameters
    ----------
    alpha
        The share of lasso penalty.
    penalty
        glmnet's lambda; by default it is tuned.
    folds
        Their number, or a label for each sample.
    log_linear
        Fit Horvath's transform of age.
    floor, patience
        The grid has 100 penalties, down to `floor` times the largest. The search ends `patience` points
        past the best; ``floor=0.01, patience=100`` is cv.glmnet's.
    tol
        The squared change of a standardised coefficient, over the variance of age, at which descent stops.

    Attributes
    ----------
    coef_, intercept_, penalty_
        The model chosen.
    penalties_, errors_
        The grid, and the cross-validated error along it.
    penalty_1se_
        The largest penalty whose error is within a standard error of the least: glmnet's lambda.1se.
    """

    def __init__(
        self,
        alpha: float = 0.5,
        *,
        penalty: float | None = None,
        folds: Any = 10,
        log_linear: bool = False,
        floor: float = 1e-3,
        patience: int = 10,
        tol: float | None = None,
        jobs: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.alpha, self.penalty, self.folds, self.log_linear = alpha, penalty, folds, log_linear
        self.floor, self.patience, self.tol = floor, patience, tol
        self.jobs, self.random_state = jobs, random_state

    def _learn(self, training: Training) -> Member:
        search = _search(self.alpha, self.penalty, self.tol, floor=self.floor, patience=self.patience)
        return elastic_net(training, (self.log_linear,), search=search)[0]


class RidgeClock(_SingleClock):
    """Ridge regression, minimising RSS + p x `penalty` x the sum of squared standardised coefficients.

    The other parameters and the attributes are those of `ElasticNetClock`.
    """

    def __init__(
        self,
        *,
        penalty: float | None = None,
        folds: Any = 10,
        log_linear: bool = False,
        jobs: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.penalty, self.folds, self.log_linear = penalty, folds, log_linear
        self.jobs, self.random_state = jobs, random_state

    def _learn(self, training: Training) -> Member:
        if self.penalty is not None and not self.penalty > 0:
            raise InputError(f"penalty must be above 0, not {self.penalty!r}.")
        penalties = PENALTIES if self.penalty is None else np.array([self.penalty], dtype=float)
        return ridge(training, (self.log_linear,), penalties=penalties)[0]


class StackClock(RegressorMixin, Estimator):  # type: ignore[misc]
    """The default clock: an elastic net and ridge, on raw and log-linear age, blended out of fold.

    Attributes
    ----------
    members_, weights_, coef_, intercept_
        Each member's name, weight, row of coefficients and intercept.
    """

    def __init__(
        self, alpha: float = 0.5, *, folds: Any = 10, jobs: int | None = None, random_state: int = 0
    ) -> None:
        self.alpha, self.folds, self.jobs, self.random_state = alpha, folds, jobs, random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to ages `y`. Samples that share a value of `groups` stay in one fold."""
        x, y = self._checked(X, y, y_numeric=True)
        recipe = Recipe(alpha=self.alpha)
        with workers(self.jobs):
            training = self._training(x, y, groups, tuned=True)
            members = learn(training, recipe)
        models = [member.linear for member in members if member.linear]
        self.members_ = [member.name for member in members]
        self.weights_ = combine(members, training, recipe).weights
        unscaled = [self._unscaled(training, model) for model in models]
        self.coef_, self.intercept_ = (np.array(part) for part in zip(*unscaled, strict=True))
        self._log_linear = np.array([model.log_linear for model in models])
        return self

    def predict(self, X: Any) -> Floats:
        """Ages in years."""
        scores = self._filled(X) @ self.coef_.T + self.intercept_
        return np.asarray(np.where(self._log_linear, to_years(scores), scores) @ self.weights_)


class ElasticNetRisk(ClassifierMixin, Estimator):  # type: ignore[misc]
    """The binomial elastic net, tuned by cross-validated deviance. Parameters as in `ElasticNetClock`.

    Unless `penalty` is given, coefficients are stretched where the out-of-fold probabilities are too timid.
    """

    def __init__(
        self,
        alpha: float = 0.5,
        *,
        penalty: float | None = None,
        folds: Any = 10,
        tol: float | None = None,
        jobs: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.alpha, self.penalty, self.folds, self.tol = alpha, penalty, folds, tol
        self.jobs, self.random_state = jobs, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to two classes; the second in sorted order counts as the disease."""
        x, y = self._checked(X, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError(
                f"Only binary classification is supported, but y is {type_of_target(y)} "
                f"with {len(self.classes_)} class labels."
            )
        with workers(self.jobs):
            training = self._training(x, labels.astype(float), groups, tuned=self.penalty is None)
            (path,) = binomial_paths(
                training, training.ages[None], _search(self.alpha, self.penalty, self.tol, floor=FLOOR)
            )
        best = calibrated(path, training.ages) if self.penalty is None else path.solution
        self.coef_, self.intercept_ = self._unscaled(
            training, Linear(best.probes, best.coefficients, best.intercept)
        )
        self.penalty_ = path.penalties[path.best]
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log odds of disease."""
        return np.asarray(self._filled(X) @ self.coef_ + self.intercept_)

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class."""
        return np.asarray(expit(self.decision_function(X)[:, None] * [-1, 1]))

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class."""
        likelier = (self.decision_function(X) > 0).astype(int)
        return np.asarray(self.classes_[likelier])


def _std_error_of_folds(member: Member, training: Training) -> float:
    """The standard error of the cross-validated error, from its spread between folds, as in cv.glmnet."""
    errors, sizes = np.abs(member.out_of_fold - training.ages), np.bincount(training.folds)
    means = np.bincount(training.folds, errors) / sizes
    return float(np.sqrt(means[training.folds].var() / (len(sizes) - 1)))


def _search(alpha: float, penalty: float | None, tol: float | None, **grid: Any) -> Search:
    if not 0 < alpha <= 1 or (penalty is not None and not penalty > 0):
        raise InputError("alpha must be above 0 and at most 1, and penalty above 0.")
    # A single fit can afford to be exact.
    return Search(alpha, tolerance=tol or (1e-7 if penalty is None else 1e-12), penalty=penalty, **grid)
