"""A network's shape, and the loss, gradient and information of its parameters on a set of rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cohortkit.compute import Floats, Ints
from cohortkit.hazard._intervals import Intervals
from cohortkit.hazard._network._kernels import block_loss, fill_features, loss_and_gradient

BLOCK_ROWS = 128
CHUNK_ROWS = 512


@dataclass(frozen=True)
class Layout:
    """Where the parameters lie: C (features x curves), then W (hidden units x inputs).

    The log hazards of the bins are basis C' (1, z, tanh(W (1, z))).
    """

    edges: Floats
    basis: Floats
    inputs: int
    units: int

    @property
    def features(self) -> int:
        return self.inputs + self.units

    @property
    def curves(self) -> int:
        return int(self.basis.shape[1])

    @property
    def outer_size(self) -> int:
        return self.features * self.curves

    @property
    def size(self) -> int:
        return self.outer_size + self.units * self.inputs

    def split(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Views of C and W."""
        return (
            parameters[: self.outer_size].reshape(self.features, self.curves),
            parameters[self.outer_size :].reshape(self.units, self.inputs),
        )


def bin_of(edges: Floats, times: Floats) -> Ints:
    """Bins are open on the left, and the last one runs on for ever."""
    return np.searchsorted(edges[1:-1], times, side="left").astype(np.int64)


class Likelihood:
    """Rows laid out for the kernels: sorted by their last time, in blocks padded with weightless rows."""

    def __init__(self, rows: Intervals, inputs: Floats, layout: Layout) -> None:
        self.layout, self.people = layout, float(rows.weights.sum())
        end = rows.last_seen
        last_bin = bin_of(layout.edges, end)
        self.order = np.argsort(last_bin.astype(np.int16), kind="stable")
        self.inputs = inputs.T[:, self.order]
        self.spans = np.stack([rows.entry, rows.left, end, rows.weights])[:, self.order]
        self.exact_bin = np.where(rows.exact, last_bin, -1)[self.order]
        self._blocks = (
            _in_blocks(self.inputs, 0.0),
            _in_blocks(self.spans, 0.0),
            _in_blocks(self.exact_bin[None], -1)[:, 0].copy(),
            _in_blocks(last_bin[self.order][None], 0).max(axis=(1, 2)) + 1,
        )

    def __len__(self) -> int:
        return len(self.order)

    def loss(self, parameters: Floats) -> tuple[float, Floats]:
        """Minus the log-likelihood, and its gradient."""
        outer, hidden = self.layout.split(parameters)
        basis = self.layout.basis
        loss, by_bin, by_hidden = loss_and_gradient(*self._blocks, self.layout.edges, basis @ outer.T, hidden)
        return loss, np.concatenate([(by_bin.T @ basis).ravel(), by_hidden.ravel()])

    def information(self, parameters: Floats) -> Floats:
        """The Hessian in the log hazards, carried through their Jacobian, without negative eigenvalues."""
        values, vectors = np.linalg.eigh(self.curvature(parameters))
        root = vectors * np.sqrt(np.maximum(values, 0.0))
        return np.asarray(root @ root.T)

    def curvature(self, parameters: Floats) -> Floats:
        """J' (diag(u) + c d d') J summed over rows, built from products of features and never from J."""
        layout = self.layout
        basis, count, width, units = layout.basis, layout.features, layout.inputs, layout.units
        outer, _ = layout.split(parameters)
        outgoing = outer[width:] @ basis.T
        to_curves = (outgoing[:, None] * basis.T).reshape(-1, len(basis))
        to_units = (outgoing[:, None] * outgoing).reshape(-1, len(basis))
        total = np.zeros((layout.size, layout.size))
        by_bin = np.zeros((len(basis), count * count))
        mixed = np.zeros((units * layout.curves, width * count))
        inner = np.zeros((units * units, width * count))
        for _, features, slope, inside, bend in self._chunks(parameters):
            size = features.shape[1]
            steep = 1.0 - features[width:] ** 2
            pairs = (features[:, None] * features).reshape(-1, size)
            with_input = pairs[: width * count].T
            by_bin += slope @ pairs.T
            pulls = (to_curves @ slope).reshape(units, layout.curves, size) * steep[:, None]
            mixed += pulls.reshape(-1, size) @ with_input
            inner += ((to_units @ slope) * (steep[:, None] * steep).reshape(-1, size)) @ with_input
            events = np.flatnonzero(bend)
            scores = self._chain(outer, features[:, events], inside[:, events] * np.sqrt(bend[events]))
            total += scores @ scores.T
        cut = layout.outer_size
        both = ((basis[:, :, None] * basis[:, None]).reshape(len(basis), -1).T @ by_bin).reshape(
            layout.curves, layout.curves, count, count
        )
        total[:cut, :cut] += both.transpose(2, 0, 3, 1).reshape(cut, cut)
        cross = mixed.reshape(units, layout.curves, width, count).transpose(3, 1, 0, 2).reshape(cut, -1)
        total[:cut, cut:] += cross
        total[cut:, :cut] += cross.T
        within = inner.reshape(units, units, width, count)[..., :width].transpose(0, 2, 1, 3)
        total[cut:, cut:] += within.reshape(units * width, units * width)
        return total

    def score_spread(self, parameters: Floats, clusters: Ints) -> Floats:
        """The sum over clusters of the outer products of their scores."""
        outer, _ = self.layout.split(parameters)
        clusters = clusters[self.order]
        sizes = np.bincount(clusters)
        slot = np.cumsum(sizes > 1) - 1
        sums = np.zeros((slot[-1] + 1, self.layout.size))
        spread = np.zeros((self.layout.size, self.layout.size))
        for span, features, slope, _, _ in self._chunks(parameters):
            exact = np.flatnonzero(self.exact_bin[span] >= 0)
            slope[self.exact_bin[span][exact], exact] -= self.spans[3, span][exact]
            scores = self._chain(outer, features, slope).T
            shared = sizes[clusters[span]] > 1
            np.add.at(sums, slot[clusters[span][shared]], scores[shared])
            spread += scores[~shared].T @ scores[~shared]
        return np.asarray(spread + sums.T @ sums)

    def _chain(self, outer: Floats, features: Floats, by_bin: Floats) -> Floats:
        """Each row's derivative in the parameters, from its derivative in the log hazards."""
        width, size = self.layout.inputs, features.shape[1]
        by_curve = self.layout.basis.T @ by_bin
        by_unit = (outer[width:] @ by_curve) * (1.0 - features[width:] ** 2)
        return np.concatenate(
            [
                (features[:, None] * by_curve).reshape(self.layout.outer_size, size),
                (by_unit[:, None] * features[:width]).reshape(self.layout.units * width, size),
            ]
        )

    def _chunks(self, parameters: Floats) -> Iterator[tuple[slice, Floats, Floats, Floats, Floats]]:
        outer, hidden = self.layout.split(parameters)
        effects = self.layout.basis @ outer.T
        for start in range(0, len(self), CHUNK_ROWS):
            span = slice(start, start + CHUNK_ROWS)
            inputs = np.ascontiguousarray(self.inputs[:, span])
            features = np.empty((self.layout.features, inputs.shape[1]))
            fill_features(inputs, hidden, features)
            slope = effects @ features
            inside, bend = np.empty_like(slope), np.empty(inputs.shape[1])
            spans = np.ascontiguousarray(self.spans[:, span])
            block_loss(spans, self.exact_bin[span], self.layout.edges, slope, inside, bend)
            yield span, features, slope, inside, bend


def _in_blocks(values: NDArray[Any], padding: float) -> NDArray[Any]:
    count = values.shape[1]
    blocks = -(-count // BLOCK_ROWS)
    size = 8 * -(-count // (8 * blocks))
    blocks = -(-count // size)
    padded = np.pad(values, ((0, 0), (0, blocks * size - count)), constant_values=padding)
    return np.ascontiguousarray(padded.reshape(len(values), blocks, size).transpose(1, 0, 2))
