"""A fitted ensemble of piecewise-exponential networks: its curves and their uncertainty."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Floats, Floats32
from cohortkit.hazard._classic import Kind
from cohortkit.hazard._network._kernels import LARGEST_LOG_HAZARD
from cohortkit.hazard._network._likelihood import Layout, bin_of

CHUNK_CELLS = 400_000


@dataclass(frozen=True)
class Ensemble:
    """Networks whose log hazards are averaged.

    Attributes
    ----------
    centre, scale
        What standardises the covariates.
    edges, basis
        The bins, and the value of each curve in each bin.
    members
        A row of parameters for each network.
    roots
        For each member, R such that R R' is the covariance of its parameters. Empty under the bootstrap.
    replicates
        Networks fitted to bootstrap samples. Their spread then replaces every other variance.
    between_factor
        Multiplies the variance between members: 1 + 1/M when they come from M imputations.
    """

    centre: Floats
    scale: Floats
    edges: Floats
    basis: Floats
    units: int
    members: Floats
    roots: Floats32
    replicates: Floats
    between_factor: float
    n_parameters: float
    converged: bool

    @property
    def layout(self) -> Layout:
        return Layout(self.edges, self.basis, len(self.centre) + 1, self.units)

    def curve(self, kind: Kind, x: Floats, times: Floats) -> Floats:
        """The cumulative hazard or hazard of each row, at common times or at its own."""
        values = np.empty((len(x), times.shape[-1]))
        for span in self._chunks(len(x), times.shape[-1] + len(self.edges)):
            own = times[span] if times.ndim == 2 else times[None]
            values[span] = self.from_bins(kind, self.bin_hazards(x[span]), own)
        return values

    def bin_hazards(self, x: Floats) -> Floats:
        """Each row's hazard in each bin."""
        inputs = self.inputs(x)
        layout, count = self.layout, len(self.members)
        outer = self.members[:, : layout.outer_size].reshape(count, layout.features, layout.curves) / count
        hidden = self.members[:, layout.outer_size :].reshape(-1, layout.inputs)
        mean = inputs @ outer[:, : layout.inputs].sum(axis=0)
        mean += np.tanh(inputs @ hidden.T) @ outer[:, layout.inputs :].reshape(-1, layout.curves)
        return self._hazards(mean)

    def from_bins(self, kind: Kind, hazards: Floats, times: Floats) -> Floats:
        """Read a curve at `times` (rows x times, or one row for all) off the bins' hazards."""
        bins = bin_of(self.edges, times)
        current = np.take_along_axis(hazards, bins, axis=1)
        if kind == "hazard":
            return current
        before = np.zeros_like(hazards)
        np.cumsum(hazards[:, :-1] * np.diff(self.edges[:-1]), axis=1, out=before[:, 1:])
        return np.take_along_axis(before, bins, axis=1) + current * np.maximum(times - self.edges[bins], 0.0)

    def log_variance(self, kind: Kind, x: Floats, times: Floats) -> Floats:
        """The variance of the logarithm of `curve`."""
        variance = np.empty((len(x), len(times)))
        layout = self.layout
        blocks = [_covariance_blocks(layout, root) for root in self.roots]
        for span in self._chunks(
            len(x), (len(times) + len(self._spread)) * layout.curves + layout.features**2
        ):
            slopes = self._slopes(kind, x[span], times)
            # The basis sums to one in every bin, so the slopes sum to the curve itself.
            slopes /= np.maximum(slopes.sum(axis=2, keepdims=True), 1e-300)
            variance[span] = np.einsum("ntk,ntk->nt", slopes @ self._covariances(x[span], blocks), slopes)
        return variance

    def loadings(self, kind: Kind, x: Floats, times: Floats, weights: Floats) -> Floats:
        """The error of the weighted sum of rows' curves, as a linear map of independent normal variables."""
        layout, spread = self.layout, self._spread
        gradients = np.zeros((len(self.roots), len(times), layout.size))
        totals = np.zeros((len(times), len(spread)))
        for span in self._chunks(len(x), len(times) * layout.curves):
            inputs, add_up = self.inputs(x[span]), self._adder(kind, x[span], times, weights[span])
            for index, network in enumerate(spread):
                outer, _ = layout.split(network)
                features, turns = self._derivatives(network, inputs)
                by_outer = add_up(features).transpose(1, 0, 2).reshape(len(times), -1)
                totals[:, index] += by_outer @ outer.ravel()
                if len(self.roots):
                    by_turn = add_up(turns).reshape(layout.units, layout.inputs * len(times), layout.curves)
                    by_hidden = (by_turn @ outer[layout.inputs :, :, None]).reshape(-1, len(times))
                    gradients[index] += np.hstack([by_outer, by_hidden.T])
        within = [
            gradient @ root / np.sqrt(len(self.roots))
            for gradient, root in zip(gradients, self.roots, strict=True)
        ]
        return np.hstack([*within, self._deviations(totals)])

    def draw_bin_hazards(self, x: Floats, random: np.random.Generator) -> Floats:
        """Each row's hazard in each bin, under one draw from the fit's uncertainty."""
        layout, inputs = self.layout, self.inputs(x)
        if len(self.replicates):
            coefficients = self.coefficients(random.choice(self.replicates), inputs)
        else:
            chosen = random.integers(len(self.members))
            outer, _ = layout.split(self.members[chosen])
            outer_shift, hidden_shift = layout.split(self.roots[chosen] @ random.standard_normal(layout.size))
            features = self._features(self.members[chosen], inputs)
            turned = (1.0 - features[:, layout.inputs :] ** 2) * (inputs @ hidden_shift.T)
            coefficients = features @ (outer + outer_shift) + turned @ outer[layout.inputs :]
        return self._hazards(coefficients)

    def inputs(self, x: Floats) -> Floats:
        """(1, z) for each row."""
        return np.column_stack([np.ones(len(x)), (x - self.centre) / self.scale])

    def coefficients(self, member: Floats, inputs: Floats) -> Floats:
        """The weight of each curve in each row's log hazard, under one network."""
        return self._features(member, inputs) @ self.layout.split(member)[0]

    @property
    def _spread(self) -> Floats:
        return self.replicates if len(self.replicates) else self.members

    def _hazards(self, coefficients: Floats) -> Floats:
        log_hazards = coefficients @ self.basis.T
        return np.exp(np.minimum(log_hazards, LARGEST_LOG_HAZARD, out=log_hazards), out=log_hazards)

    def _features(self, member: Floats, inputs: Floats) -> Floats:
        return np.hstack([inputs, np.tanh(inputs @ self.layout.split(member)[1].T)])

    def _derivatives(self, member: Floats, inputs: Floats) -> tuple[Floats, Floats]:
        """The features, and the derivative of each hidden unit in each of its weights."""
        features = self._features(member, inputs)
        steep = 1.0 - features[:, inputs.shape[1] :] ** 2
        return features, _row_products(steep, inputs)

    def _deviations(self, by_network: Floats) -> Floats:
        """Centre the last axis, and scale it so that cross-products are the variance between networks."""
        factor = np.sqrt(self.between_factor / max(len(self._spread) - 1, 1))
        return np.asarray((by_network - by_network.mean(axis=-1, keepdims=True)) * factor)

    def _adder(self, kind: Kind, x: Floats, times: Floats, weights: Floats) -> Callable[[Floats], Floats]:
        """Maps rows x columns to columns x times x curves: their sum against the weighted `_slopes`."""
        if kind == "hazard":
            # Each time lies in one bin, so its basis can wait until the rows are summed.
            bins = bin_of(self.edges, times)
            rates, basis = self.bin_hazards(x)[:, bins] * weights, self.basis[bins]
            return lambda columns: (columns.T @ rates)[:, :, None] * basis
        slopes = (self._slopes(kind, x, times) * weights[:, :, None]).reshape(len(x), -1)
        return lambda columns: (columns.T @ slopes).reshape(-1, len(times), self.layout.curves)

    def _covariances(self, x: Floats, blocks: list[tuple[Floats, Floats, Floats]]) -> Floats:
        """The covariance of each row's coefficients: the mean within members, plus that between them.

        It serves quadratic forms alone, so the cross term is doubled rather than made symmetric.
        """
        layout, inputs = self.layout, self.inputs(x)
        size, width, curves, units = len(x), layout.inputs, layout.curves, layout.units
        within = np.zeros((size, curves * curves))
        for (by_outer, mixed, by_hidden), member in zip(blocks, self.members, strict=False):
            features, outgoing = self._features(member, inputs), layout.split(member)[0][width:]
            pairs, steep = _row_products(features, features), 1.0 - features[:, width:] ** 2
            cross = (pairs[:, : len(mixed)] @ mixed).reshape(size, curves, units) * steep[:, None]
            inner = _row_products(inputs, inputs) @ by_hidden * _row_products(steep, steep)
            within += pairs @ by_outer
            within += (cross.reshape(size * curves, units) @ (2 * outgoing)).reshape(size, -1)
            within += inner @ np.kron(outgoing, outgoing)
        deviations = self._deviations(np.stack([self.coefficients(one, inputs) for one in self._spread], -1))
        between = deviations @ deviations.transpose(0, 2, 1)
        return np.asarray(between + within.reshape(between.shape) / len(self.members))

    def _slopes(self, kind: Kind, x: Floats, times: Floats) -> Floats:
        """The derivative of each row's curve, at each time, in its coefficients."""
        hazards = self.bin_hazards(x)
        if kind == "hazard":
            bins = bin_of(self.edges, times)
            return np.asarray(hazards[:, bins, None] * self.basis[bins])
        ends = np.append(self.edges[1:-1], np.inf)
        exposure = np.maximum(np.minimum(times, ends[:, None]) - self.edges[:-1, None], 0.0)
        spread = (exposure[:, :, None] * self.basis[:, None]).reshape(len(ends), -1)
        return np.asarray(hazards @ spread).reshape(len(x), len(times), -1)

    @staticmethod
    def _chunks(rows: int, cells_per_row: int) -> Iterator[slice]:
        size = max(CHUNK_CELLS // cells_per_row, 64)
        return (slice(start, start + size) for start in range(0, rows, size))


def _row_products(first: Floats, second: Floats) -> Floats:
    """Each row's products of a column of `first` and a column of `second`."""
    return np.asarray(np.einsum("ni,nj->nij", first, second)).reshape(len(first), -1)


def _covariance_blocks(layout: Layout, root: Floats32) -> tuple[Floats, Floats, Floats]:
    """The covariances of C with C, C with W and W with W, each with a row for a pair of features."""
    features, curves, units, width = layout.features, layout.curves, layout.units, layout.inputs
    outer, hidden = np.split(root.astype(float), [layout.outer_size])
    by_outer = (outer @ outer.T).reshape(features, curves, features, curves).transpose(0, 2, 1, 3)
    mixed = (hidden @ outer.T).reshape(units, width, features, curves).transpose(1, 2, 3, 0)
    by_hidden = (hidden @ hidden.T).reshape(units, width, units, width).transpose(1, 3, 0, 2)
    return (
        by_outer.reshape(features**2, -1),
        mixed.reshape(width * features, -1),
        by_hidden.reshape(width**2, -1),
    )
