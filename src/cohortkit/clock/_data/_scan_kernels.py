"""The compiled scanner: lines of text in, float32 cells out.

It takes plain ASCII numbers and the commonest spellings of a gap. A line that holds anything else is
only marked: Python then reads it, or says what is wrong with it. The text must be followed by `PADDING`
spare bytes, since it is loaded 64 bytes at a time.
"""

import numpy as np
from numpy.typing import NDArray

from cohortkit.clock._data._intrinsics import bit_count, digit_mask, load_word, lowest_bit, match_mask
from cohortkit.clock._data.matrix import Block
from cohortkit.compute import Bools, Ints, kernel

Bytes = NDArray[np.uint8]

PADDING = 128
# What becomes of a field that is not a column of values.
IGNORED, MUST_BE_EMPTY = -1, -2

_NEWLINE, _RETURN, _SPACE, _QUOTE, _PLUS, _MINUS, _ZERO, _NINE, _E = b'\n\r "+-09e'
_LOWER_CASE = 0x2020202020202020
_NA, _NAN, _NULL = (int.from_bytes(word, "little") for word in (b"na", b"nan", b"null"))


@kernel(inline=True)
def _low_bits(count: int) -> int:
    return (1 << count) - 1 if count < 64 else -1


@kernel(inline=True)
def _find(text: Bytes, start: int, stop: int, byte: int) -> int:
    for at in range(start, stop, 64):
        found = match_mask(text, at, byte)
        if found:
            return int(min(at + lowest_bit(found), stop))
    return stop


@kernel
def index_lines(text: Bytes, size: int, separator: int, id_field: int, spans: Ints, ids: Bytes) -> Ints:
    """Fill `spans` with the start, end and number of each line that is not blank, and `ids` with their ids.

    Returns the lines kept, the lines seen, the bytes of ids and the bytes read, which fall short of
    `size` if `spans` fills up. Each id ends in a newline.
    """
    kept = seen = written = start = 0
    while start < size and kept < len(spans):
        newline = _find(text, start, size, _NEWLINE)
        end = newline - 1 if newline > start and text[newline - 1] == _RETURN else newline
        at = start
        while at < end and (text[at] == separator or text[at] <= _SPACE or text[at] == _QUOTE):
            at += 1
        if at < end:
            spans[kept, 0], spans[kept, 1], spans[kept, 2] = start, end, seen
            kept += 1
            field, quoted = 0, False
            for at in range(start, end):
                quoted ^= text[at] == _QUOTE
                if text[at] == separator and not quoted:
                    field += 1
                    if field > id_field:
                        break
                elif field == id_field:
                    ids[written] = text[at]
                    written += 1
            ids[written] = _NEWLINE
            written += 1
        seen += 1
        start = newline + 1
    counts = np.empty(4, np.int64)
    counts[0], counts[1], counts[2], counts[3] = kept, seen, written, start
    return counts


@kernel(inline=True)
def _find_fields(text: Bytes, start: int, end: int, separator: int, bounds: Ints) -> int:
    """Set field k to run from `bounds[k] + 1` to `bounds[k + 1]`; return their count, or 0 if it is broken."""
    bounds[0] = start - 1
    count, open_quote = 0, 0
    for at in range(start, end, 64):
        within = _low_bits(end - at)
        found = match_mask(text, at, separator) & within
        quoted = match_mask(text, at, _QUOTE) & within
        if quoted | open_quote:
            for shift in (1, 2, 4, 8, 16, 32):
                quoted ^= quoted << shift
            quoted ^= open_quote
            open_quote = quoted >> 63
            found &= ~quoted
        if count + 66 > len(bounds):
            return 0
        # Writing a few too many spares the processor a loop of unpredictable length.
        following = count + bit_count(found)
        while count < following:
            for slot in range(1, 9):
                bounds[np.uint64(count + slot)] = at + lowest_bit(found)
                found &= found - 1
            count += 8
        count = following
    bounds[count + 1] = end
    return 0 if open_quote else count + 1


@kernel(inline=True)
def _eight_digits(word: int) -> int:
    """The number whose digits, most significant first, are the bytes of `word`."""
    word = ((word * 2561) >> 8) & 0x00FF00FF00FF00FF
    word = ((word * 6553601) >> 16) & 0x0000FFFF0000FFFF
    return ((word * 42949672960001) >> 32) & 0xFFFFFFFF


@kernel
def _general_cell(text: Bytes, start: int, end: int, decimal: int) -> float:
    """A number with any spaces, quotes, sign and exponent; NaN for a gap; infinity for anything else."""
    if end - start >= 2 and text[start] == _QUOTE and text[end - 1] == _QUOTE:
        start, end = start + 1, end - 1
    while start < end and text[start] == _SPACE:
        start += 1
    while start < end and text[end - 1] == _SPACE:
        end -= 1
    if end - start <= 4:
        word = (load_word(text, start) | _LOWER_CASE) & _low_bits(8 * (end - start))
        if word == 0 or word == _NA or word == _NAN or word == _NULL:  # noqa: SIM109
            return np.nan
    sign = -1.0 if text[start] == _MINUS else 1.0
    at = start + (text[start] == _MINUS or text[start] == _PLUS)
    mantissa = power = digits = 0
    fraction = False
    while at < end:
        if _ZERO <= text[at] <= _NINE:
            digits += 1
            if mantissa < 10**17:
                mantissa = 10 * mantissa + (text[at] - _ZERO)
                power -= fraction
            else:
                power += not fraction
        elif text[at] == decimal and not fraction:
            fraction = True
        else:
            break
        at += 1
    if digits == 0:
        return np.inf
    if at < end:
        if text[at] | _SPACE != _E or at + 1 == end:
            return np.inf
        direction = -1 if text[at + 1] == _MINUS else 1
        at += 1 + (text[at + 1] == _MINUS or text[at + 1] == _PLUS)
        if not 0 < end - at <= 3:
            return np.inf
        exponent = 0
        for place in range(at, end):
            if not _ZERO <= text[place] <= _NINE:
                return np.inf
            exponent = 10 * exponent + (text[place] - _ZERO)
        power += direction * exponent
    if abs(power) > 200:
        return np.inf
    return float(sign * mantissa * 10.0**power if power > 0 else sign * mantissa / 10.0**-power)


@kernel(inline=True)
def _fill_row(text: Bytes, bounds: Ints, count: int, targets: Ints, decimal: int, row: Block) -> bool:
    for field in range(count):
        target = targets[np.uint64(field)]
        start, end = bounds[np.uint64(field)] + 1, bounds[np.uint64(field + 1)]
        if target < 0:
            if target == MUST_BE_EMPTY and end > start:
                return False
            continue
        # Nearly all cells are empty or read [-]d.ddd. Both go through without a branch that could be mispredicted.
        negative = text[np.uint64(start)] == _MINUS
        at = start + negative
        length = end - at
        head = load_word(text, at)
        others = ~digit_mask(text, at) & ((1 << (length & 31)) - 1)
        usual = (others == 2) & ((head >> 8) & 0xFF == decimal) & (length < 32)
        places = max(length - 2, 0)
        high = _eight_digits(load_word(text, at + 2) & 0x0F0F0F0F0F0F0F0F & _low_bits(8 * places))
        low = _eight_digits(load_word(text, at + 10) & 0x0F0F0F0F0F0F0F0F & _low_bits(8 * max(places - 8, 0)))
        scaled = ((head & 0x0F) * 10**8 + high) * 10**8 + low
        # Sixteen decimals are plenty, unless most of them are leading zeros.
        usual &= (scaled >= 10**12) | (places <= 16)
        empty = end == start
        if usual | empty:
            row[np.uint64(target)] = scaled * _FACTORS[np.uint64(negative + 2 * empty)]
        else:
            value = _general_cell(text, start, end, decimal)
            if abs(value) > 1e38:
                return False
            row[np.uint64(target)] = value
    return True


_FACTORS = np.array([1e-16, -1e-16, np.nan, np.nan])


@kernel
def scan_lines(
    text: Bytes, spans: Ints, separator: int, decimal: int, targets: Ints, fewest: int, out: Block
) -> Bools:
    """Write field k of each line to column `targets[k]` of `out`; return which lines were understood.

    A line must have from `fewest` to `len(targets)` fields.
    """
    understood = np.empty(len(spans), np.bool_)
    bounds = np.empty(len(targets) + 80, np.int64)
    for line in range(len(spans)):
        count = _find_fields(text, spans[line, 0], spans[line, 1], separator, bounds)
        understood[line] = fewest <= count <= len(targets) and _fill_row(
            text, bounds, count, targets, decimal, out[line]
        )
    return understood
