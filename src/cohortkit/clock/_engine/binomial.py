"""The binomial elastic net, tuned by inner-fold deviance."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit

from cohortkit.clock._data import Block
from cohortkit.clock._engine.kernels_descent import descend_binomial
from cohortkit.clock._engine.path import Fit, Path, Search, Solution, solve_paths
from cohortkit.clock._engine.pool import Pool
from cohortkit.clock._engine.statistics import inverse_scales
from cohortkit.clock._engine.training import Training
from cohortkit.compute import Bools, Floats


class BinomialFit(Fit):
    """Minimises the mean negative log-likelihood + penalty [alpha sum |s b| + (1 - alpha) sum (s b)^2 / 2].

    The rows of `covariates` enter unpenalised.
    """

    def __init__(self, outcome: Floats, mask: Bools, inverse_scales: Block, covariates: Floats) -> None:
        super().__init__(outcome, mask, inverse_scales)
        self.covariates = covariates

    def expected(self, scores: Floats) -> Floats:
        return np.asarray(expit(scores))

    def solve(self, pool: Pool, penalties: Floats, search: Search) -> list[Solution]:
        free, labels = 1 + len(self.covariates), self.outcome[self.mask]
        x, means = self._design(pool)
        b = np.concatenate([np.zeros(free), self.warm_start()])
        if self.accepted:
            last = self.accepted[-1]
            shift = means[np.searchsorted(self.working, last.probes)] @ last.coefficients
            b[:free] = last.intercept + shift, *last.free
        else:
            b[0] = np.log((labels.sum() + 0.5) / (len(labels) - labels.sum() + 0.5))
        score = (b.astype(np.float32) @ x).astype(float)

        path, settled = np.empty((len(penalties), len(b))), []
        for step, penalty in enumerate(penalties):
            l1, l2 = penalty * search.alpha, penalty * (1 - search.alpha)
            settled.append(descend_binomial(x, labels, score, b, free, l1, l2, search.tolerance))
            path[step] = b
        solutions = self.solutions(pool, means, path[:, free:], path[:, 0])
        return [
            replace(each, scores=each.scores + terms @ self.covariates, free=terms.copy(), converged=flag)
            for each, terms, flag in zip(solutions, path[:, 1:free], settled, strict=True)
        ]

    def _design(self, pool: Pool) -> tuple[Block, Floats]:
        """A constant, the covariates and the working set, standardised within the mask; and its means."""
        free, samples = 1 + len(self.covariates), np.flatnonzero(self.mask)
        x = np.ones((free + len(self.working), len(samples)), np.float32)
        x[1:free] = self.covariates[:, samples]
        probes = pool.rows[pool.slots[self.working]].take(samples, axis=1, out=x[free:], mode="clip")
        means = probes.mean(axis=1)
        probes -= means[:, None]
        probes *= self.inverse_scales[self.working, None]
        return x, means.astype(float)


def binomial_paths(
    training: Training, outcomes: Floats, search: Search, covariates: Floats | None = None
) -> list[Path]:
    """A tuned path for each row of `outcomes`: 1 for a case, 0 for a control, NaN for neither."""
    covariates = np.empty((0, training.shape[1])) if covariates is None else covariates
    folds = len(training.masks)
    # A fit keeps a scale and two rankings of each probe, and the score of each sample at each penalty.
    path_bytes = folds * (20 * training.shape[0] + 8 * search.points * training.shape[1])
    together = max(1, int(0.3 * training.memory / path_bytes))
    paths: list[Path] = []
    for start in range(0, len(outcomes), together):
        paths += _solve_together(training, outcomes[start : start + together], search, covariates)
    return paths


def _solve_together(training: Training, outcomes: Floats, search: Search, covariates: Floats) -> list[Path]:
    masks = ~np.isnan(outcomes)[:, None] & training.masks
    factors = inverse_scales(training, masks.reshape(-1, masks.shape[-1])).reshape(*masks.shape[:2], -1)
    paths = []
    for outcome, own_masks, own_factors in zip(outcomes, masks, factors, strict=True):
        labels = np.nan_to_num(outcome)
        pairs = zip(own_masks, own_factors, strict=True)
        fits: list[Fit] = [BinomialFit(labels, mask, factor, covariates) for mask, factor in pairs]
        paths.append(Path(fits, partial(_deviance, outcome)))
    solve_paths(training, paths, search, "Disease models")
    return paths


def _deviance(outcome: Floats, scores: Floats) -> float:
    known = ~np.isnan(outcome)
    return float(2 * np.logaddexp(0, np.where(outcome[known] == 1, -scores[known], scores[known])).mean())
