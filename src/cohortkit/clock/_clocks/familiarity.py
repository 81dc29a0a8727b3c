"""Whether a sample resembles the training data, judged from a summary that holds no subject's values."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from cohortkit.clock._data import Block
from cohortkit.clock._engine.axes import leading_axes
from cohortkit.compute import Bools, Floats, Ints, parallel_map

REASONS = ("pattern", "influential probes", "compressed", "offset")
OUT_OF_RANGE = "age outside range"
SUMMARY_PROBES = 2000
_ORDINARY_SHARE = 0.98
_SAMPLES_AT_ONCE = 1024


@dataclass(frozen=True)
class Summary:
    """The main patterns among a clock's most important probes, and each probe's spread about them."""

    weights: Floats
    means: Floats
    scales: Floats
    components: Floats
    residual_scales: Floats

    @classmethod
    def of(cls, betas: Block, weights: Floats) -> "Summary":
        seen = ~np.isnan(betas)
        counts = np.maximum(seen.sum(axis=1), 1)
        z = np.where(seen, betas, np.float32(0))
        means = z.sum(axis=1, dtype=float) / counts
        z -= means[:, None].astype(np.float32)
        z *= seen
        scales = np.sqrt(np.einsum("ji,ji->j", z, z) / counts)
        scales = np.where(scales > 1e-6 * np.abs(means), scales, 1.0)
        z /= scales[:, None].astype(np.float32)
        # At unit length, no outlier's own row can become a stored component.
        lengths = np.sqrt(np.einsum("ji,ji->i", z, z)) + np.float32(1e-12)
        components = leading_axes(z / lengths, max(1, min(20, len(z) // 4, z.shape[1] // 10)))
        axes = components.astype(np.float32)
        z -= axes @ (axes.T @ z)
        z *= seen
        residual_scales = np.maximum(np.sqrt(np.einsum("ji,ji->j", z, z) / counts), 0.05)
        return cls(weights, means, scales, components, residual_scales)

    def examine(self, betas: Block) -> tuple[Floats, Block]:
        """The four scores of each sample, in the order of `REASONS`, and its betas with gaps estimated."""
        basis = np.column_stack([self.components, (self.means - 0.5) / self.scales, 1 / self.scales])
        basis /= self.residual_scales[:, None]
        scores, completed = np.empty((len(REASONS), betas.shape[1])), betas.copy()
        for start in range(0, betas.shape[1], _SAMPLES_AT_ONCE):
            part = slice(start, start + _SAMPLES_AT_ONCE)
            seen = ~np.isnan(betas[:, part])
            units = (self.scales * self.residual_scales)[:, None]
            z = np.where(seen, (betas[:, part] - self.means[:, None]) / units, 0)
            coefficients = _regress(basis, z, seen)
            fitted = basis @ coefficients
            residuals = (z - fitted) * seen
            scores[0, part] = np.abs(residuals).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
            scores[1, part] = np.sqrt((self.weights * self.residual_scales) ** 2 @ residuals**2)
            scores[2:, part] = coefficients[-2:]
            if not seen.all():
                np.copyto(completed[:, part], self.means[:, None] + units * fitted, where=~seen)
        return scores, completed


def _regress(basis: Floats, z: Floats, seen: Bools) -> Floats:
    """Each sample's least-squares coefficients on its own observed probes."""
    width, whole = basis.shape[1], basis.T @ basis
    steady = 1e-8 * np.diag(np.diag(whole)) + 1e-12 * np.eye(width)
    products = basis.T @ z
    coefficients = np.linalg.solve(whole + steady, products)
    gapped = np.flatnonzero(~seen.all(axis=0))
    if len(gapped):
        pairs = (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
        systems = (seen[:, gapped].T.astype(float) @ pairs).reshape(-1, width, width) + steady
        coefficients[:, gapped] = np.linalg.solve(systems, products.T[gapped, :, None])[..., 0].T
    return np.asarray(coefficients, dtype=float)


@dataclass(frozen=True)
class Thresholds:
    """What the scores and predicted ages of ordinary held-out samples look like."""

    centres: Floats
    spreads: Floats
    distance: float
    youngest: float
    oldest: float

    @classmethod
    def of(cls, scores: Floats, predicted: Floats) -> "Thresholds":
        centres = np.median(scores, axis=1)
        spreads = np.maximum(np.quantile(_departures(scores, centres), 0.95, axis=1), 1e-6)
        distances = np.sort((_departures(scores, centres) / spreads[:, None]).max(axis=0))
        rank = min(ceil(_ORDINARY_SHARE * (len(distances) + 1)), len(distances))
        return cls(
            centres, spreads, float(distances[rank - 1]), float(predicted.min()), float(predicted.max())
        )

    def judge(self, scores: Floats, predicted: Floats) -> tuple[Floats, np.ndarray]:
        """Each sample's distance, and the reason to flag it, or an empty string."""
        ratios = _departures(scores, self.centres) / self.spreads[:, None]
        distances = ratios.max(axis=0)
        outside = np.where((predicted < self.youngest) | (predicted > self.oldest), OUT_OF_RANGE, "")
        return distances, np.where(
            distances > self.distance, np.take(REASONS, ratios.argmax(axis=0)), outside
        )


def _departures(scores: Floats, centres: Floats) -> Floats:
    # A small residual is no cause for alarm, but a coefficient may stray either way.
    gaps = scores - centres[:, None]
    return np.vstack([gaps[:2], np.abs(gaps[2:])])


def out_of_fold_scores(betas: Block, weights: Floats, folds: Ints, memory: int) -> Floats:
    """Each sample's scores under a summary rebuilt without its fold."""
    at_once = max(1, memory // 2 // (5 * betas.nbytes))
    parts = parallel_map(
        _fold_scores, range(folds.max() + 1), (betas, weights, folds), local=True, at_once=at_once
    )
    scores = np.empty((len(REASONS), len(folds)))
    for fold, part in enumerate(parts):
        scores[:, folds == fold] = part
    return scores


def _fold_scores(shared: tuple[Block, Floats, Ints], fold: int) -> Floats:
    betas, weights, folds = shared
    summary = Summary.of(betas.compress(folds != fold, axis=1), weights)
    return summary.examine(betas.compress(folds == fold, axis=1))[0]
