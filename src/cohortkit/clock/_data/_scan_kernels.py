"""The compiled scanner: lines of text in, float32 cells out.

It takes plain ASCII numbers and the commonest spellings of a gap. A line that holds anything else is
only marked: Python then reads it, or says what is wrong with it. The text must be followed by `PADDING`
spare bytes, since it is loaded 64 bytes at a time.
"""

import numpy as np
from numpy.typing import NDArray

from cohortkit.clock._data._intrinsics import (
    bit_count,
    digit_mask,
    load_word,
    lowest_bit,
    match_mask,
    sixteen_digits,
)
from cohortkit.clock._data.matrix import Block
from cohortkit.compute import Bools, Ints, kernel

Bytes = NDArray[np.uint8]

PADDING = 128

_NEWLINE, _RETURN, _SPACE, _QUOTE, _PLUS, _MINUS, _ZERO, _NINE, _E = b'\n\r "+-09e'
# By sign, and then for an empty cell.
_FACTORS = np.array([1e-16, -1e-16, np.nan, np.nan])
_LOWER_CASE = 0x2020202020202020
_NA, _NAN, _NULL, _UPPER_NA = (int.from_bytes(word, "little") for word in (b"na", b"nan", b"null", b"NA"))
_ZEROS, _PAST_NINE, _TOP_BITS, _MARK = 0x3030303030303030, 0x76767676, 0x80808080, 0xFF00
# No cell holds a newline, so that can stand for a gap.
_GAP = _NEWLINE ^ _ZERO
# By a cell's size: its bytes of a word, and what stands for a gap and for a cell of over 8 bytes.
_KEEP = np.array([2 ** (8 * size) - 1 for size in range(8)] + [-1, -1])
_MARKS = np.array([_GAP] + [0] * 8 + [-1])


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
    """Set field k to run from `bounds[k] + 1` to `bounds[k + 1]`; return their count, or 0 on a fault."""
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
def _four_digits(word: np.uint32) -> np.uint32:
    pairs = np.uint32(word * np.uint32(10 * 2**8 + 1)) >> np.uint32(8) & np.uint32(0x00FF00FF)
    return np.uint32(pairs * np.uint32(100 * 2**16 + 1)) >> np.uint32(16)


@kernel(allocates=False)
def _short_cells(text: Bytes, bounds: Ints, fields: Ints, decimal: int, row: Block, scratch: Ints) -> int:
    """Read the cells that are empty, NA or like 0.123456; list the others in `scratch`, and count them.

    Each such cell fits in a word. Once they are gathered, the processor converts several at a time.
    """
    for column in range(len(fields)):
        field = np.uint64(fields[column])
        start = bounds[field] + 1
        length = bounds[field + np.uint64(1)] - start
        word = load_word(text, start)
        size = np.uint64(min(length, 9) * ((length != 2) | (word & 0xFFFF != _UPPER_NA)))
        # Each digit becomes its value and the decimal mark 0; whatever follows the cell becomes 0 too.
        scratch[column] = (word ^ _ZEROS ^ (decimal ^ _ZERO) << 8) & _KEEP[size] | _MARKS[size]
    # In half words and single precision throughout, so that twice as many go at a time.
    faults, halves = False, scratch.view(np.uint32)
    for column in range(len(fields)):
        high, low = halves[2 * column], halves[2 * column + 1]
        gap = high == np.uint32(_GAP)
        strays = np.uint32(high + _PAST_NINE | high) & _TOP_BITS | high & _MARK
        fault = (np.uint32(strays | np.uint32(low + _PAST_NINE | low) & _TOP_BITS) != np.uint32(0)) & ~gap
        whole = _four_digits(np.uint32(high & ~255 | (high & 255) << 8))
        value = np.float32(np.int32(whole * np.uint32(10_000) + _four_digits(low))) / np.float32(1e6)
        row[column] = np.float32(np.nan) if gap else np.float32(np.inf) if fault else value
        faults |= fault
    count = 0
    for column in range(len(fields) if faults else 0):
        scratch[np.uint64(count)] = column
        count += row[column] == np.inf
    return count


@kernel(allocates=False)
def _usual_cells(text: Bytes, bounds: Ints, fields: Ints, decimal: int, row: Block, unusual: Ints) -> int:
    """Read the cells that are empty or like -0.123, list the others in `unusual`, and return their count.

    Nearly every cell is usual, so the loop has no branch for a sign or a gap to make the processor guess.
    """
    count = 0
    for column in range(len(fields)):
        field = np.uint64(fields[column])
        start, end = bounds[field] + 1, bounds[field + np.uint64(1)]
        negative = text[np.uint64(start)] == _MINUS
        at = start + negative
        length = end - at
        head = load_word(text, at)
        scaled = (head & 15) * 10**16 + sixteen_digits(text, at + 2, length - 2)
        others = ~digit_mask(text, at) & ((1 << (length & 31)) - 1)
        fault = (others ^ 2) | (((head >> 8) & 255) ^ decimal) | (length >> 5)
        # Sixteen decimals are plenty, unless most of them are leading zeros.
        fault |= ((scaled - 10**12) & (18 - length)) >> 63
        empty = (end - start - 1) >> 63
        row[column] = scaled * _FACTORS[np.uint64(negative - 2 * empty)]
        unusual[np.uint64(count)] = column
        count += (fault & ~empty) != 0
    return count


@kernel(allocates=False)
def _unusual_cells(text: Bytes, bounds: Ints, fields: Ints, decimal: int, row: Block, unusual: Ints) -> bool:
    for column in unusual:
        value = _general_cell(text, bounds[fields[column]] + 1, bounds[fields[column] + 1], decimal)
        if abs(value) > 1e38:
            return False
        row[column] = value
    return True


@kernel
def scan_lines(
    text: Bytes,
    spans: Ints,
    separator: int,
    decimal: int,
    fields: Ints,
    blanks: Ints,
    widths: Ints,
    out: Block,
) -> Bools:
    """Write the given `fields` of each line to a row of `out`, and return which lines were understood.

    A line must have from `widths[0]` to `widths[1]` fields, with nothing in those that `blanks` lists.
    """
    understood = np.empty(len(spans), np.bool_)
    bounds, unusual = np.empty(widths[1] + 80, np.int64), np.empty(len(fields), np.int64)
    for line in range(len(spans)):
        count = _find_fields(text, spans[line, 0], spans[line, 1], separator, bounds)
        sound = widths[0] <= count <= widths[1]
        for field in blanks:
            sound = sound and (field >= count or bounds[field] + 1 == bounds[field + 1])
        if sound:
            short = spans[line, 1] - spans[line, 0] < 10 * count
            listed = _short_cells(text, bounds, fields, decimal, out[line], unusual) if short else count
            if 8 * listed > len(fields):
                listed = _usual_cells(text, bounds, fields, decimal, out[line], unusual)
            sound = listed == 0 or _unusual_cells(text, bounds, fields, decimal, out[line], unusual[:listed])
        understood[line] = sound
    return understood
