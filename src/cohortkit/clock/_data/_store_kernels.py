"""Betas to and from the store's 16-bit codes, and the checksum of a row."""

import numpy as np
from numpy.typing import NDArray

from cohortkit.clock._data.matrix import Block
from cohortkit.compute import Ints, kernel

Codes = NDArray[np.uint16]

_STEPS = 65000
_GAP = 65535
# The spare codes hold betas just outside [0, 1]: those above 1 follow on; negatives count back from the gap.
_LOWEST_NEGATIVE = 65268


@kernel
def encode(block: Block, codes: Codes) -> None:
    for i in range(len(block)):
        betas, row = block[i], codes[i]
        for j in range(len(row)):
            steps = np.rint(betas[j] * np.float32(_STEPS))
            code = steps + np.float32(_GAP) if steps < 0 else steps
            row[j] = np.int32(code if code < _GAP else np.float32(_GAP))


@kernel(inline=True)
def _beta(code: np.uint16) -> np.float32:
    steps = np.float32(code)
    steps -= np.float32(_GAP if code >= _LOWEST_NEGATIVE else 0)
    return np.float32(np.nan) if code == _GAP else steps / np.float32(_STEPS)


@kernel
def decode(codes: Codes, out: Block) -> None:
    for i in range(len(codes)):
        row, betas = codes[i], out[i]
        for j in range(len(betas)):
            betas[j] = _beta(row[j])


@kernel
def decode_columns(codes: Codes, columns: Ints, out: Block) -> None:
    chosen = np.empty(len(columns), np.uint16)
    for i in range(len(codes)):
        row, betas = codes[i], out[i]
        for j in range(len(chosen)):
            chosen[j] = row[np.uint64(columns[j])]
        for j in range(len(chosen)):
            betas[j] = _beta(chosen[j])


@kernel
def checksums(codes: Codes) -> NDArray[np.uint32]:
    """Each row's sum of word j times (2 j + 1), modulo 2^32. Odd weights let no one changed word pass."""
    sums = np.empty(len(codes), np.uint32)
    for i in range(len(codes)):
        row, total = codes[i], np.uint32(0)
        for j in range(len(row)):
            total = np.uint32(total + np.uint32(row[j]) * np.uint32(2 * j + 1))
        sums[i] = total
    return sums
