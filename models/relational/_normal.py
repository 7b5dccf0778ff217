"""NumPy's float32 normal numbers, bit for bit, but faster.

This is its ziggurat method with no branch on the sign, and with its generator, PCG64, kept in registers.
"""

from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numba.np.random._constants import fi_float, ki_float, wi_float, ziggurat_nor_inv_r_f, ziggurat_nor_r_f

from models._devices.jit import kernel

_SIGNED_WIDTHS = np.concatenate([wi_float, -wi_float])  # by a word's lowest 9 bits: its layer and its sign
_UNIT = np.float32(2**-24)  # times a word's highest 24 bits, it is a uniform number
_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
_exact = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)  # no fused multiply-add

# The high and low halves of the state and of the increment, whether a word is left over, and that word.
Bits = tuple[Any, Any, Any, Any, Any, Any]


def standard_normal(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """`rng.standard_normal(shape, np.float32)`."""
    if not isinstance(rng.bit_generator, np.random.PCG64):
        return rng.standard_normal(shape, np.float32)
    normal, saved = np.empty(shape, np.float32), rng.bit_generator.state
    halves = (*divmod(saved["state"]["state"], 2**64), *divmod(saved["state"]["inc"], 2**64))
    bits = np.array([*halves, saved["has_uint32"], saved["uinteger"]], np.uint64)
    high, low, _, _, saved["has_uint32"], saved["uinteger"] = _fill(normal.reshape(-1), bits)
    saved["state"]["state"] = high << 64 | low
    rng.bit_generator.state = saved
    return normal


@intrinsic
def _advance(_: Any, bits: Any) -> Any:
    """The next state's halves. numba has no integers of 128 bits."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, half = ir.IntType(128), ir.IntType(64)
        parts = [builder.zext(builder.extract_value(arguments[0], k), wide) for k in range(4)]
        state, increment = (builder.or_(builder.shl(parts[k], wide(64)), parts[k + 1]) for k in (0, 2))
        state = builder.add(builder.mul(state, wide(_MULTIPLIER)), increment)
        halves = [builder.trunc(x, half) for x in (builder.lshr(state, wide(64)), state)]
        return context.make_tuple(builder, signature.return_type, halves)

    return type(bits)(bits.dtype, 2)(bits), emit


@_exact
def _next_word(bits: Bits) -> tuple[np.int64, Bits]:
    """A state gives two words of 32 bits."""
    if bits[4]:
        return np.int64(bits[5]), (bits[0], bits[1], bits[2], bits[3], np.uint64(0), bits[5])
    high, low = _advance(bits)
    mixed, turn = high ^ low, high >> np.uint64(58)
    both = mixed >> turn | mixed << (-turn & np.uint64(63))
    return np.int64(both) & 0xFFFFFFFF, (high, low, bits[2], bits[3], np.uint64(1), both >> np.uint64(32))


@_exact
def _next_uniform(bits: Bits) -> tuple[np.float32, Bits]:
    word, bits = _next_word(bits)
    return np.float32(word >> 8) * _UNIT, bits


@_exact
def _candidate(word: np.int64) -> tuple[np.float32, bool]:
    """A point in a layer, and whether it is surely under the curve."""
    return np.float32(word >> 9) * _SIGNED_WIDTHS[word & 0x1FF], word >> 9 < ki_float[word & 0xFF]


@_exact
def _next_normal(bits: Bits) -> tuple[np.float32, Bits]:
    while True:
        word, bits = _next_word(bits)
        (x, is_under), layer = _candidate(word), word & 0xFF
        if is_under:
            return x, bits
        if layer == 0:  # the tail
            beyond = exponential = np.float32(0)
            while not exponential + exponential > beyond * beyond:
                first, bits = _next_uniform(bits)
                second, bits = _next_uniform(bits)
                beyond, exponential = -ziggurat_nor_inv_r_f * np.log1p(-first), -np.log1p(-second)
            return -(ziggurat_nor_r_f + beyond) if word >> 17 & 1 else ziggurat_nor_r_f + beyond, bits
        uniform, bits = _next_uniform(bits)
        height = (fi_float[layer - 1] - fi_float[layer]) * uniform
        if height + fi_float[layer] < np.exp(-0.5 * x * x):  # in the layer's wedge, and under the curve
            return x, bits


@partial(kernel, fastmath=False)
def _fill(normal: np.ndarray, start: np.ndarray) -> Bits:
    bits, place = (start[0], start[1], start[2], start[3], start[4], start[5]), 0
    while place < len(normal):
        while not bits[4] and place + 2 < len(normal):  # nearly always, a state gives two numbers
            first, following = _next_word(bits)
            second, following = _next_word(following)
            (x, x_is_under), (y, y_is_under) = _candidate(first), _candidate(second)
            if not (x_is_under and y_is_under):
                break
            normal[place], normal[place + 1], bits, place = x, y, following, place + 2
        normal[place], bits = _next_normal(bits)
        place += 1
    return bits
