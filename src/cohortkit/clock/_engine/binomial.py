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
from cohortkit.compute.logistic import LogisticFit, fit_logistic

# Where the classes separate, deviance falls for ever; `calibrated` makes up for stopping here.
FLOOR = 0.01
# The 95th percentile of chi-square on one degree of freedom.
_CLEAR_GAIN = 3.84
_FIRTH_ROUNDS = 12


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
        paths.append(Path(fits, partial(deviance, outcome)))
    solve_paths(training, paths, search, "Disease models")
    return paths


def deviance(outcome: Floats, scores: Floats) -> float:
    """The mean deviance of log odds, over the known outcomes."""
    known = ~np.isnan(outcome)
    return float(2 * (np.logaddexp(0, scores[known]) - outcome[known] * scores[known]).mean())


def calibrated(path: Path, outcome: Floats, covariates: Floats | None = None) -> Solution:
    """The tuned solution with out-of-fold `scores`, stretched if those are clearly too timid.

    The penalty that keeps idle probes out also shrinks the others, the more so the better they separate the
    classes. A logistic regression of the outcome on the out-of-fold log odds undoes that.
    """
    best = replace(path.solution, scores=path.out_of_fold(path.best), converged=path.tuning.converged)
    known = ~np.isnan(outcome)
    x = np.vstack([best.scores, *(() if covariates is None else covariates)]).T
    line = _firth(x[known], outcome[known])
    slope, scores = line.coefficients[0], line.intercept + x @ line.coefficients
    gain = known.sum() * (deviance(outcome, best.scores) - deviance(outcome, scores))
    if slope <= 1 or gain < _CLEAR_GAIN:
        return best
    return replace(
        best,
        coefficients=slope * best.coefficients,
        intercept=float(line.intercept + slope * best.intercept),
        free=slope * best.free + line.coefficients[1:],
        scores=scores,
    )


def _firth(x: Floats, labels: Floats) -> LogisticFit:
    """Firth's logistic regression, which stays finite where the classes separate.

    Each sample counts for its leverage more, and that part is half a case.
    """
    design = np.column_stack([np.ones(len(x)), x])
    leverage = np.full(len(x), design.shape[1] / len(x))
    for _ in range(_FIRTH_ROUNDS):
        fit = fit_logistic(x, (labels + leverage / 2) / (1 + leverage), 1 + leverage)
        chances = fit.predict(x)
        rows = design * np.sqrt(chances * (1 - chances))[:, None]
        leverage = np.einsum("ij,ji->i", rows, np.linalg.pinv(rows))
    return fit
