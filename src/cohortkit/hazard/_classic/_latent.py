"""A parametric hazard on latent profiles, allowing for the errors in their assignment.

A row's likelihood is sum_k P(k | u) D[k, a] L(k), where a is its assigned profile, D the chance of that
assignment for a member of profile k, and P a multinomial logit in the other covariates u. With late entry
it is divided by sum_k P(k | u) S(entry | k): profiles at high risk are under-represented among entrants.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.compute.linalg import weighted_gram
from cohortkit.errors import FitError
from cohortkit.hazard._classic._newton import Expansion, cluster_root, maximise
from cohortkit.hazard._classic._parametric_fit import TOLERANCE, LogTimes, ParametricLikelihood, describe
from cohortkit.hazard._classic._parametric_model import ParametricFit
from cohortkit.hazard._intervals import Intervals
from cohortkit.hazard._matrices import inverse_root, standardise


@dataclass(frozen=True)
class LatentLikelihood:
    """theta is the parametric model's, and then the logit of each profile after the first.

    Attributes
    ----------
    times
        The rows, each with weight 1.
    designs
        For each profile, the standardised covariates as if everybody belonged to it.
    membership
        The predictors of the profile, with a constant.
    log_errors
        log D[k, a], as profiles x rows.
    """

    model: str
    times: LogTimes
    weights: Floats
    designs: Sequence[Floats]
    membership: Floats
    log_errors: Floats

    def expand(self, theta: Floats) -> Expansion:
        return self.expand_with_scores(theta)[0]

    def expand_with_scores(self, theta: Floats) -> tuple[Expansion, Floats]:
        times = self.times
        entered = replace(times, entry=np.full(len(self.weights), -np.inf)) if times.entry is None else times
        with np.errstate(all="ignore"):
            seen, seen_scores = self._mixture(theta, replace(times, entry=None), self.log_errors)
            given, given_scores = self._mixture(theta, entered.at_entry(), np.zeros((len(self.designs), 1)))
            value = seen.value - given.value + times.constant
            gradient, information = seen.gradient - given.gradient, seen.information - given.information
            scores = (seen_scores - given_scores) * self.weights[:, None]
        return Expansion(value if np.isfinite(value) else -np.inf, gradient, information), scores

    def _mixture(self, theta: Floats, times: LogTimes, offsets: Floats) -> tuple[Expansion, Floats]:
        """The sum over rows of log sum_k exp(logit_k + offset_k + log L(k)), and each row's score."""
        (n, q), count = self.membership.shape, len(self.designs)
        size = len(theta) - q * (count - 1)
        parts = [ParametricLikelihood(self.model, times, z) for z in self.designs]
        terms = [part.terms(theta[:size]) for part in parts]
        logits = np.vstack([np.zeros(q), theta[size:].reshape(-1, q)]) @ self.membership.T
        joint = logits + offsets + np.array([part[0] for part in terms])
        top = joint.max(axis=0)
        posterior = np.exp(joint - top)
        total = posterior.sum(axis=0)
        posterior /= total
        information, mean_score = np.zeros((len(theta),) * 2), np.zeros((n, len(theta)))
        for k, part in enumerate(parts):
            weights = self.weights * posterior[k]
            score, own = part.scores(terms[k], size), np.arange(size)
            if k:
                score = np.hstack([score, self.membership])
                own = np.append(own, size + q * (k - 1) + np.arange(q))
            information[:size, :size] += part.add_up(terms[k] * weights, size).information
            information[np.ix_(own, own)] -= weighted_gram(score, weights)
            mean_score[:, own] += score * posterior[k][:, None]
        information += weighted_gram(mean_score, self.weights)
        value = float(self.weights @ (top + np.log(total)))
        return Expansion(value, self.weights @ mean_score, information), mean_score


def fit_latent(
    model: str,
    rows: Intervals,
    designs: Sequence[Floats],
    names: Sequence[str],
    assigned: Ints,
    errors: Floats,
    clusters: Ints | None = None,
) -> ParametricFit:
    """Fit a parametric model whose covariates would be `designs[k]` for members of profile k.

    `assigned` holds each row's assigned profile, and `errors` is D, which is taken as known. Columns that are
    the same in every design also predict the profile.
    """
    if np.linalg.svd(errors, compute_uv=False)[-1] < 1e-3:
        raise FitError("The assignments cannot tell some profiles apart. Fit fewer profiles.")
    keep = rows.informative
    rows, assigned, stacked = rows.take(keep), assigned[keep], np.array([x[keep] for x in designs])
    columns = standardise(stacked[assigned, np.arange(len(rows))], rows.weights)
    shared = (stacked == stacked[0]).all(axis=(0, 1))
    membership = np.column_stack([np.ones(len(rows)), columns.z[:, shared]])
    times = LogTimes.of(rows)
    with np.errstate(divide="ignore"):
        log_errors = np.log(errors)[:, assigned]
    likelihood = LatentLikelihood(
        model,
        replace(times, weights=np.ones(len(rows))),
        rows.weights,
        list((stacked - columns.centre) / columns.scale),
        membership,
        log_errors,
    )
    shares = np.bincount(assigned, rows.weights, len(errors)) + rows.weights.min()
    logits = np.zeros((len(errors) - 1, membership.shape[1]))
    logits[:, 0] = np.log(shares[1:] / shares[0])
    start = np.append(ParametricLikelihood(model, times, columns.z).maximise().theta, logits)
    best = maximise(likelihood.expand, start, TOLERANCE * rows.weights.sum())
    root = inverse_root(best.expansion.information)
    if clusters is not None:
        scores = likelihood.expand_with_scores(best.theta)[1]
        root = cluster_root(root, scores, clusters[keep], columns.z, rows.weights)
    return describe(model, best, root, columns, times.origin, list(names))
