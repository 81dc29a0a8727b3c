"""The Gaussian elastic net, in glmnet's convention, tuned by inner-fold error in years."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cohortkit.clock._engine.age_scale import to_log_linear, to_years
from cohortkit.clock._engine.kernels import fold_gram
from cohortkit.clock._engine.kernels_descent import descend_gaussian
from cohortkit.clock._engine.members import Linear, Member, mean_linear
from cohortkit.clock._engine.path import Fit, Path, Search, Solution, solve_paths
from cohortkit.clock._engine.pool import Pool
from cohortkit.clock._engine.statistics import inverse_scales
from cohortkit.clock._engine.training import Training
from cohortkit.compute import Floats


class GaussianFit(Fit):
    """Minimises RSS / 2n + penalty [alpha sum |s b| + (1 - alpha) sum (s b)^2 / 2 s_y]."""

    needs_gram = True

    def expected(self, scores: Floats) -> Floats:
        return scores

    def solve(self, pool: Pool, penalties: Floats, search: Search) -> list[Solution]:
        count, slots = int(self.mask.sum()), pool.slots[self.working]
        centre, spread = self.outcome[self.mask].mean(), self.outcome[self.mask].std() or 1.0
        rows, factors = pool.rows[slots], self.inverse_scales[self.working]
        residuals = (self.outcome - (self.accepted[-1].scores if self.accepted else centre)) * self.mask
        means = rows @ (self.mask / count).astype(np.float32)
        gradient = (rows @ (residuals / count).astype(np.float32) * factors).astype(float)
        held = rows.take(np.flatnonzero(~self.mask), axis=1)
        del rows
        # A copy makes this a general product, which with few samples beats NumPy's mirroring of a half.
        gram = held @ (held.T.copy() if held.shape[1] < 500 else held.T)
        fold_gram(pool.gram, slots, gram, means, factors, count)

        b, path, settled = self.warm_start(), np.empty((len(penalties), len(slots))), []
        for step, penalty in enumerate(penalties):
            l1, l2 = penalty * search.alpha, penalty * (1 - search.alpha) / spread
            settled.append(descend_gaussian(gram, gradient, b, l1, l2, search.tolerance * spread**2))
            path[step] = b
        solutions = self.solutions(pool, means, path, np.full(len(path), centre))
        return [replace(each, converged=flag) for each, flag in zip(solutions, settled, strict=True)]


def elastic_net(
    training: Training,
    log_linear: Sequence[bool] = (False,),
    *,
    alpha: float = 0.5,
    bagged: bool = False,
    search: Search | None = None,
) -> list[Member]:
    """One member for each age scale; they share their passes over the probes.

    With `bagged`, a member is the mean of its fold models rather than a refit to all samples.
    """
    factors = inverse_scales(training, training.masks)
    if training.eligible is not None:
        factors *= training.eligible
    paths = []
    for transformed in log_linear:
        outcome = to_log_linear(training.ages) if transformed else training.ages
        fits: list[Fit] = [GaussianFit(outcome, *pair) for pair in zip(training.masks, factors, strict=True)]
        paths.append(Path(fits, partial(_error_in_years, training.ages, transformed)))
    solve_paths(training, paths, search or Search(alpha).thinned_for(training), "Elastic net")
    return [_member(path, transformed, bagged) for path, transformed in zip(paths, log_linear, strict=True)]


def _error_in_years(ages: Floats, transformed: bool, scores: Floats) -> float:
    return float(np.abs((to_years(scores) if transformed else scores) - ages).mean())


def _member(path: Path, transformed: bool, bagged: bool) -> Member:
    chosen = [fit.accepted[path.best] for fit in path.fits]
    *folds, whole = (Linear(each.probes, each.coefficients, each.intercept, transformed) for each in chosen)
    return Member(
        "elastic-net-log" if transformed else "elastic-net",
        whole.years(path.out_of_fold(path.best)),
        linear=mean_linear(folds) if bagged else whole,
        tuning=path.tuning,
        fold_linears=tuple(folds),
    )
