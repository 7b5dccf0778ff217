"""Python that writes machine code, for sizes that are known when it runs.

Arithmetic on an `Operand` computes nothing: it adds an instruction to the function that numba is compiling.
The body of `for i in loop(n)` runs once, and becomes a loop there. Python's own loops and lists leave no
trace, so they unroll code and name registers. LLVM lowers the vectors to whatever the processor has.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from models._devices.simd import LANES

FLOAT, DOUBLE, INTEGER, _WORD = ir.FloatType(), ir.DoubleType(), ir.IntType(64), ir.IntType(32)
VECTOR, FOUR = ir.VectorType(FLOAT, LANES), ir.VectorType(FLOAT, 4)
_MOST_UNROLLED = 8
_BUILDER: ContextVar[ir.IRBuilder] = ContextVar("builder")
builder = _BUILDER.get


@contextmanager
def writing_with(current: ir.IRBuilder) -> Iterator[None]:
    token = _BUILDER.set(current)
    try:
        yield
    finally:
        _BUILDER.reset(token)


def _operator(on_integers: str, on_floats: str, reflected: bool = False) -> Callable[[Any, Any], "Operand"]:
    def apply(self: "Operand", other: Any) -> "Operand":
        left, right = _alike(other, self) if reflected else _alike(self, other)
        if left.type == INTEGER:
            return Operand(getattr(builder(), on_integers)(left, right))
        return Operand(getattr(builder(), on_floats)(left, right, flags=("contract",)))  # a * b + c may fuse

    return apply


class Operand:
    """An integer, a float or a vector of floats. Beside a vector, a float stands for a vector of itself."""

    def __init__(self, code: ir.Value) -> None:
        self.code = code

    __add__, __radd__ = _operator("add", "fadd"), _operator("add", "fadd", reflected=True)
    __sub__, __rsub__ = _operator("sub", "fsub"), _operator("sub", "fsub", reflected=True)
    __mul__, __rmul__ = _operator("mul", "fmul"), _operator("mul", "fmul", reflected=True)
    __truediv__, __rtruediv__ = _operator("sdiv", "fdiv"), _operator("sdiv", "fdiv", reflected=True)


Index = Operand | int


def convert(value: Operand | float, kind: ir.Type) -> ir.Value:
    if not isinstance(value, Operand):
        number = int(value) if isinstance(kind, ir.IntType) else float(value)
        return ir.Constant(kind, [number] * kind.count if isinstance(kind, ir.VectorType) else number)
    code = value.code
    if code.type == kind:
        return code
    if isinstance(kind, ir.VectorType):
        first = builder().insert_element(kind(ir.Undefined), convert(value, FLOAT), _WORD(0))
        return shuffle(first, first, [0] * kind.count)
    if isinstance(code.type, ir.IntType):
        return builder().trunc(code, kind) if kind == _WORD else builder().sitofp(code, kind)
    return builder().fpext(code, kind)


def _alike(*values: Operand | float) -> list[ir.Value]:
    kinds = [value.code.type for value in values if isinstance(value, Operand)]
    kind = next((wide for wide in (VECTOR, FOUR, DOUBLE, FLOAT) if wide in kinds), kinds[0])
    return [convert(value, kind) for value in values]


def vector(lanes: Iterable[float]) -> Operand:
    return Operand(VECTOR([float(lane) for lane in lanes]))


def splat(value: Operand | float) -> Operand:
    return Operand(convert(value, VECTOR))


class Register:
    """What a loop carries from one turn to the next."""

    def __init__(self, start: Operand | float = 0, kind: ir.Type = VECTOR) -> None:
        self._slot, self._kind = cgutils.alloca_once(builder(), kind), kind
        self.set(start)

    def get(self) -> Operand:
        return Operand(builder().load(self._slot))

    def set(self, value: Operand | float) -> None:
        builder().store(convert(value, self._kind), self._slot)

    def add(self, value: Operand) -> None:
        self.set(self.get() + value)

    def add_product(self, a: Operand, b: Operand) -> None:
        """With `add`, LLVM could choose which of two products to round."""
        self.set(call("fmuladd", a, b, self.get()))


def loop(count: Index) -> Iterator[Index]:
    if isinstance(count, int) and count < 2:
        yield from range(count)
        return
    code, end, index = builder(), convert(count, INTEGER), Register(0, INTEGER)
    body, after = code.append_basic_block(), code.append_basic_block()
    code.cbranch(code.icmp_signed(">", end, INTEGER(0)), body, after)
    code.position_at_end(body)
    yield (current := index.get())
    index.set(following := current + 1)
    again = code.cbranch(code.icmp_signed("<", following.code, end), body, after)
    # LLVM would unroll these loops until they overflow the processor's cache of decoded instructions.
    hints = ir.MDValue(code.module, [], name=str(len(code.module.metadata)))
    hints.operands = (hints, code.module.add_metadata(["llvm.loop.unroll.disable"]))
    again.set_metadata("llvm.loop", hints)
    code.position_at_end(after)


def unrolled(count: int) -> Iterable[Index]:
    """Unless the code would be long."""
    return range(count) if count <= _MOST_UNROLLED else loop(count)


def tiles(count: int, size: int) -> Iterator[list[Index]]:
    """The indices below `count`, `size` at a time, and then those that are left."""
    for tile in loop(count // size):
        first = tile * size
        yield [first + k for k in range(size)]
    if count % size:
        yield list(range(count - count % size, count))


def even_tiles(count: int, most: int) -> Iterator[list[Index]]:
    """As few as `tiles` gives, but with no small one, which would have too few sums in flight."""
    n_tiles = -(-count // most)
    size, n_larger = divmod(count, n_tiles)
    yield from tiles(n_larger * (size + 1), size + 1)
    for tile in tiles((n_tiles - n_larger) * size, size):
        yield [k + n_larger * (size + 1) for k in tile]


def where(left: Operand, comparison: str, right: Operand | float, yes: Any = 1, no: Any = 0) -> Operand:
    """`yes` if, or in each lane where, the comparison holds. Python's numbers give integers if they can."""
    a, b = _alike(left, right)
    holds = (builder().icmp_signed if a.type == INTEGER else builder().fcmp_ordered)(comparison, a, b)
    least = Operand(VECTOR(None) if a.type == VECTOR else INTEGER(0))
    return Operand(builder().select(holds, *_alike(least, yes, no)[1:]))


def maximum(a: Operand, b: Operand) -> Operand:
    """`b` if either is NaN."""
    return where(a, ">", b, a, b)


def minimum(a: Operand, b: Operand | float) -> Operand:
    """`b` if either is NaN."""
    return where(a, "<", b, a, b)


def call(name: str, *values: Operand) -> Operand:
    """One of LLVM's functions of floats or vectors, such as "sqrt"."""
    arguments = _alike(*values)
    kind = arguments[0].type
    signature = ir.FunctionType(kind, [kind] * len(values))
    name = f"llvm.{name}.{f'v{LANES}' * (kind == VECTOR)}f32"
    return Operand(
        builder().call(cgutils.get_or_insert_function(builder().module, signature, name), arguments)
    )


def shuffle(left: ir.Value, right: ir.Value, lanes: Iterable[int]) -> ir.Value:
    lanes = list(lanes)
    return builder().shuffle_vector(left, right, ir.VectorType(_WORD, len(lanes))(lanes))


def reduce_pair(vectors: Sequence[Operand], merge: Callable[..., Operand] = operator.add) -> Operand:
    """The first vector's total in the lower lanes, and the last one's in the rest. Or what `merge` makes."""
    half, first, last = LANES // 2, vectors[0].code, vectors[-1].code
    lanes = [*range(half), *range(LANES, LANES + half)]
    both = merge(*(Operand(shuffle(first, last, (lane + start for lane in lanes))) for start in (0, half)))
    while half := half // 2:
        both = merge(both, Operand(shuffle(both.code, both.code, (lane ^ half for lane in range(LANES)))))
    return both


def lane(x: Operand, number: int) -> Operand:
    return Operand(builder().extract_element(x.code, _WORD(number)))


def totals(vectors: Sequence[Operand]) -> Operand:
    """The totals of up to four vectors in four lanes, for little more than the price of one."""

    def merge(left: ir.Value, right: ir.Value, pattern: tuple[int, ...]) -> ir.Value:
        low = [group + lane for group in range(0, LANES, 4) for lane in pattern]  # cheap within four lanes
        return builder().fadd(shuffle(left, right, low), shuffle(left, right, (lane + 2 for lane in low)))

    a, b, c, d = [x.code for x in vectors] + [VECTOR(None)] * (4 - len(vectors))
    singly, in_pairs = (0, LANES, 1, LANES + 1), (0, 1, LANES, LANES + 1)
    sums = merge(merge(a, b, singly), merge(c, d, singly), in_pairs)
    while (half := sums.type.count // 2) >= 4:
        sums = builder().fadd(*(shuffle(sums, sums, range(start, start + half)) for start in (0, half)))
    return Operand(sums)


def split_exponent(x: Operand) -> tuple[Operand, Operand]:
    """A power of two and a small rest, with exp(x) = power * exp(rest). For x up to 88; NaN stays NaN."""
    rounder = 1.5 * 2**23 + 127  # adding it leaves n + 127, rounded, in the lowest bits
    x = maximum(splat(-88), x)  # where the power becomes 0
    shifted = x * 1.4426950408889634 + rounder
    n, words = shifted - rounder, ir.VectorType(_WORD, LANES)
    power = builder().shl(builder().bitcast(shifted.code, words), words([23] * LANES))
    rest = n * 2.12194440e-4 + (n * -0.693359375 + x)  # log 2 in two parts; the larger multiplies exactly
    return Operand(builder().bitcast(power, VECTOR)), rest


def finish_exp(power: Operand, rest: Operand) -> Operand:
    """To 3e-7, by a Taylor polynomial."""
    series = splat(1 / 720)
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1, 1):
        series = series * rest + coefficient
    return series * power
