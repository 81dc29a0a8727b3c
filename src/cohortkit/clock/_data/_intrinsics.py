"""Wide loads and compares, which Numba lacks. LLVM lowers them for any little-endian processor."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_BYTE = ir.IntType(8)
_WORD = ir.IntType(64)


def _load(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any, size: int) -> Any:
    """Load `size` bytes from `text[at:]`, honouring Numba's bounds checks where they are on."""
    text = context.make_array(signature.args[0])(context, builder, arguments[0])
    at = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        for index in (at, builder.add(at, at.type(size - 1))):
            cgutils.do_boundscheck(context, builder, index, text.nitems)
    return builder.load(builder.bitcast(builder.gep(text.data, [at]), kind.as_pointer()), align=1)


def _repeat(builder: Any, word: Any, count: int) -> Any:
    """A vector with the word's lowest byte in every lane."""
    first = builder.insert_element(ir.VectorType(_BYTE, count)(None), builder.trunc(word, _BYTE), _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), count)(None))


@intrinsic  # type: ignore[untyped-decorator]
def load_word(_: Any, text: Any, at: Any) -> Any:
    """The eight bytes from `text[at]` on, the first being the lowest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(context, builder, signature, arguments, _WORD, 8)

    return types.int64(text, at), generate


@intrinsic  # type: ignore[untyped-decorator]
def match_mask(_: Any, text: Any, at: Any, byte: Any) -> Any:
    """A bit for each of the 64 bytes from `text[at]` on that equals `byte`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(_BYTE, 64)
        loaded = _load(context, builder, signature, arguments, vector, 64)
        repeated = _repeat(builder, arguments[2], 64)
        return builder.bitcast(builder.icmp_unsigned("==", loaded, repeated), _WORD)

    return types.int64(text, at, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def digit_mask(_: Any, text: Any, at: Any) -> Any:
    """A bit for each of the 32 bytes from `text[at]` on that is a digit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(_BYTE, 32)
        loaded = _load(context, builder, signature, arguments, vector, 32)
        digits = builder.icmp_unsigned("<", builder.sub(loaded, vector([ord("0")] * 32)), vector([10] * 32))
        return builder.zext(builder.bitcast(digits, ir.IntType(32)), _WORD)

    return types.int64(text, at), generate


@intrinsic  # type: ignore[untyped-decorator]
def sixteen_digits(_: Any, text: Any, at: Any, count: Any) -> Any:
    """The `count` digits from `text[at]` on as a number, cut or padded with zeros to sixteen digits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(_BYTE, 16)
        digits = builder.and_(_load(context, builder, signature, arguments, vector, 16), vector([15] * 16))
        wanted = builder.icmp_signed("<", vector(list(range(16))), _repeat(builder, arguments[2], 16))
        lanes = builder.select(wanted, digits, vector(None))
        # Each step joins neighbouring lanes: digits into pairs, pairs into fours, fours into eights.
        for bits, power in ((8, 10), (16, 100), (32, 10_000)):
            vector = ir.VectorType(ir.IntType(2 * bits), 64 // bits)
            joined = builder.mul(builder.bitcast(lanes, vector), vector([(power << bits) + 1] * vector.count))
            lanes = builder.lshr(joined, vector([bits] * vector.count))
        high, low = (builder.extract_element(lanes, _WORD(lane)) for lane in (0, 1))
        return builder.add(builder.mul(high, _WORD(10**8)), low)

    return types.int64(text, at, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(_: Any, mask: Any) -> Any:
    """The position of the lowest set bit, or 64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def bit_count(_: Any, mask: Any) -> Any:
    """The number of set bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate
