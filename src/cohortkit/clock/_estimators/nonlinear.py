"""The trees and networks."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from cohortkit.clock._estimators.base import Estimator
from cohortkit.clock._stages.learners import fit_each_fold, predict
from cohortkit.clock._stages.recipe import Recipe
from cohortkit.compute import Floats, workers


class _NonlinearClock(RegressorMixin, Estimator):  # type: ignore[misc]
    jobs: int | None

    def _recipe(self) -> Recipe:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to ages `y`, on the 1,000 features most correlated with them."""
        x, y = self._checked(X, y, y_numeric=True)
        recipe = self._recipe()
        with workers(self.jobs):
            training = replace(self._training(x, y, None, tuned=False), seed=self._seed())
            (self._predictor,) = fit_each_fold(training, recipe.learner(recipe.model, len(y)), "")
        self.features_ = self._predictor.probes
        self._scales = training.scales[self.features_]
        return self

    def predict(self, X: Any) -> Floats:
        """Ages in years."""
        z = (self._filled(X) - self.mean_)[:, self.features_] / self._scales
        return predict(self._predictor, z.T.astype(np.float32))


class CatBoostClock(_NonlinearClock):
    """Boosted symmetric trees of depth 5. Needs the extra ``boost``."""

    def __init__(self, trees: int = 300, *, jobs: int | None = None, random_state: int = 0) -> None:
        self.trees, self.jobs, self.random_state = trees, jobs, random_state

    def _recipe(self) -> Recipe:
        return Recipe("catboost", trees=self.trees)


class MLPClock(_NonlinearClock):
    """A ReLU network, stopped early on a shuffled split. Needs the extra ``neural``.

    With `ridge_output`, its last hidden layer feeds ridge regression.
    """

    def __init__(
        self,
        hidden: tuple[int, ...] = (500, 100),
        *,
        epochs: int = 200,
        ridge_output: bool = False,
        jobs: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.hidden, self.epochs, self.ridge_output = hidden, epochs, ridge_output
        self.jobs, self.random_state = jobs, random_state

    def _recipe(self) -> Recipe:
        return Recipe("mlp-ridge" if self.ridge_output else "mlp", hidden=self.hidden, epochs=self.epochs)


class AutoencoderClock(_NonlinearClock):
    """Ridge on the code of an autoencoder trained on reconstruction. Needs the extra ``neural``."""

    def __init__(
        self,
        hidden: tuple[int, ...] = (500, 100),
        *,
        epochs: int = 200,
        jobs: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.hidden, self.epochs, self.jobs, self.random_state = hidden, epochs, jobs, random_state

    def _recipe(self) -> Recipe:
        return Recipe("autoencoder", hidden=self.hidden, epochs=self.epochs)
