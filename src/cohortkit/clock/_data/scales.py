"""The scales on which methylation is written, and the way from each to betas."""

from collections.abc import Callable

import numpy as np

from cohortkit.choices import MatrixScale
from cohortkit.clock._data.matrix import Block
from cohortkit.errors import InputError
from cohortkit.text import Text

# The competition's logit is ln((b + offset) / (1 - b + offset)).
LOGIT_OFFSET = 1e-4
# Normalisation leaves some betas a little outside [0, 1]. They are kept as far out as the store's codes
# reach, clipped to that up to the slack, and refused beyond.
_KEPT, _SLACK = 0.004, 0.05
_RANGES = {
    "beta": (-_SLACK, 1 + _SLACK),
    "percent": (-100 * _SLACK, 100 * (1 + _SLACK)),
    "m": (-64.0, 64.0),
    "logit": (-64.0, 64.0),
    "raw": (-1e15, 1e15),
}
_EXPECTED = {
    "beta": "a beta between 0 and 1. Correct it or, if the values are not betas, set scale to m (M-values), "
    "logit, percent or raw",
    "percent": "a percentage. Correct it, or set scale",
    "m": "a possible M-value. Leave a missing cell empty",
    "logit": "a possible logit. Leave a missing cell empty",
    "raw": "a usable number. Leave a missing cell empty",
}
_ENOUGH_TO_JUDGE = 200


def choose_scale(given: MatrixScale | None, first: Block, competition: bool, source: str) -> MatrixScale:
    """The scale of a matrix, from its first block. M-values and logits are never guessed from values."""
    values = first[~np.isnan(first)]
    like_betas = len(values) > 0 and values.min() >= -_SLACK and values.max() <= 1 + _SLACK
    if given in ("percent", "m", "logit") and like_betas and len(values) >= _ENOUGH_TO_JUDGE:
        raise InputError(f"scale is {given}, but the values of {source} lie between 0 and 1, like betas.")
    if given:
        return given
    if len(values) and values.min() >= -1 and values.max() > 20 and np.median(values) > 1:
        return "percent"
    # One typo among betas must not turn them all into logits.
    if competition and not (len(values) and np.mean(np.abs(values - 0.5) <= 0.5 + _SLACK) > 0.8):
        return "logit"
    return "beta"


def to_betas(block: Block, scale: MatrixScale, place: Callable[[int, int], str]) -> int:
    """Check a block and convert it in place, and return how many values had to be clipped.

    `place` names a row and column for a message.
    """
    cells = block.reshape(-1)
    least, most = np.fmin.reduce(cells, initial=np.inf), np.fmax.reduce(cells, initial=-np.inf)
    if least < _RANGES[scale][0] or most > _RANGES[scale][1]:
        _refuse_impossible(block, scale, place)
    if scale == "raw":
        return 0
    if scale in ("m", "logit"):
        offset = LOGIT_OFFSET if scale == "logit" else 0.0
        block *= np.float32(-1 if scale == "logit" else -np.log(2))
        np.exp(block, out=block)
        block += 1
        np.divide(1 + 2 * offset, block, out=block)
        block -= offset
        np.clip(block, 0, 1, out=block)
        return 0
    if scale == "percent":
        block /= 100
        least, most = least / 100, most / 100
    if least >= -_KEPT and most <= 1 + _KEPT:
        return 0
    outside = int(np.count_nonzero((block < -_KEPT) | (block > 1 + _KEPT)))
    np.clip(block, -_KEPT, 1 + _KEPT, out=block)
    return outside


def _refuse_impossible(block: Block, scale: MatrixScale, place: Callable[[int, int], str]) -> None:
    low, high = _RANGES[scale]
    impossible = (block < low) | (block > high)
    if scale in ("m", "logit"):  # betas of exactly 0 and 1
        impossible &= np.isfinite(block)
    if impossible.any():
        cell = divmod(int(impossible.argmax()), block.shape[1])
        raise InputError(f"{place(*cell)} holds {block[cell]:g}, which is not {_EXPECTED[scale]}.")


def scale_notes(scale: MatrixScale, clipped: int) -> list[Text]:
    converted = {
        "percent": Text("Percentages were converted to beta values."),
        "m": Text("M-values were converted to beta values."),
        "logit": Text("Natural-log logits were converted to beta values."),
    }
    notes = [converted[scale]] if scale in converted else []
    if clipped:
        notes.append(
            Text(
                "Beta values were clipped to lie within 0.004 of the range 0 to 1: {count:,}.", count=clipped
            )
        )
    return notes
