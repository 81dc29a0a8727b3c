"""exp and log for kernels. The library's are calls, which stop a loop from vectorising; these are inlined."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from cohortkit.compute._kernel import kernel


@intrinsic  # type: ignore[untyped-decorator]
def _bits(typing_context: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return (types.int64(value) if value == types.float64 else types.float64(value)), emit


_LN2 = 0.6931471805599453
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD


@kernel(fast=True)
def exp(x: float) -> float:
    """exp(x) to about 1e-14 relative, with x held to [-700, 700]."""
    x = min(max(x, -700.0), 700.0)
    twos = np.floor(x * (1 / _LN2) + 0.5)
    r = x - twos * _LN2
    tail = 1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800)))
    middle = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * tail)))
    series = 1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * middle)))
    result: float = series * _bits((np.int64(np.int32(twos)) + 1023) << 52)
    return result


@kernel(fast=True)
def log(x: float) -> float:
    """log(x) to about 1e-15, for positive, finite, normal x."""
    bits = _bits(np.float64(x))
    twos = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = _bits(bits - (twos << 52))
    s = (mantissa - 1.0) / (mantissa + 1.0)
    z = s * s
    tail = 1 / 9 + z * (1 / 11 + z * (1 / 13 + z * (1 / 15 + z * (1 / 17))))
    result: float = np.int32(twos) * _LN2 + 2.0 * s * (
        1.0 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * tail)))
    )
    return result
