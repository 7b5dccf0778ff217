"""Explicit float32 vectors for numba kernels.

Our loops are too short for automatic vectorisation, which spends them on set-up and remainders. A kernel
computes on vectors of LANES numbers with + - * /, where a number stands for a vector of that number.
LLVM lowers the vectors to whatever the processor has.
"""

import operator
import platform
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, codegen, types
from numba.extending import intrinsic, models, overload, register_model

LANES = 16 if "+avx512f" in (numba.config.CPU_FEATURES or codegen.get_host_cpu_features()) else 8

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FUSE = ("contract",)  # multiply-adds may fuse; NaN and infinity keep their meaning


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"float32x{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(_FLOAT, kind.width))


def _constant(value: float, width: int, element: ir.Type = _FLOAT) -> ir.Constant:
    return ir.Constant(ir.VectorType(element, width), [value] * width)


def _pick(builder: Any, left: Any, right: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_INT, len(lanes)), lanes))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    if isinstance(kind, Vector):
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_constant(0.0, width), number, _INT(0))
    return _pick(builder, first, first, [0] * width)


@intrinsic
def splat(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[0], signature.args[0], LANES)

    return Vector(LANES)(number), emit


def _elementwise(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        result = left if isinstance(left, Vector) else right

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, signature.args, strict=True)
            return instruction(builder, *(_as_vector(context, builder, *p, result.width) for p in pairs))

        return result(left, right), emit

    return apply


def _define_operator(name: str, instruction: str) -> None:
    apply = _elementwise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSE))

    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: apply(left, right)
        return None

    for function in (getattr(operator, name), getattr(operator, f"i{name}")):
        overload(function, strict=False, jit_options={"forceinline": True})(choose)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(_name, _instruction)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


maximum = _elementwise(_larger)


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(arguments[0].type, [arguments[0].type])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{vector.width}f32")
        return builder.call(function, arguments)

    return vector(vector), emit


@intrinsic
def exp(_: Any, vector: Any) -> Any:
    """exp to 3e-7, as 2**n times a Taylor polynomial. 0 below -87; saturates above 88; NaN stays NaN."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def number(value: float) -> ir.Constant:
            return _constant(value, vector.width)

        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=_FUSE), c, flags=_FUSE)

        x = builder.select(builder.fcmp_ordered("<", number(88.0), arguments[0]), number(88.0), arguments[0])
        rounder = 1.5 * 2**23 + 127  # adding it leaves n + 127, rounded, in the lowest bits
        shifted = multiply_add(x, number(1.4426950408889634), number(rounder))
        n = builder.fsub(shifted, number(rounder))
        # log 2 in two parts, the first of which multiplies exactly
        rest = multiply_add(n, number(2.12194440e-4), multiply_add(n, number(-0.693359375), x))
        polynomial = number(1 / 720)
        for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
            polynomial = multiply_add(polynomial, rest, number(coefficient))
        bits = builder.bitcast(shifted, ir.VectorType(_INT, vector.width))
        power = builder.bitcast(builder.shl(bits, _constant(23, vector.width, _INT)), x.type)
        underflows = builder.fcmp_ordered("<", x, number(-87.0))
        return builder.select(underflows, number(0.0), builder.fmul(polynomial, power))

    return vector(vector), emit


def _call_control_register(builder: Any, name: str, slot: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.sse.{name}")
    builder.call(function, [builder.bitcast(slot, cgutils.voidptr_t)])


_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


@intrinsic
def flush_denormals(_: Any) -> Any:
    """Treat tiny numbers, which stall x86 processors, as 0. Pass the result to `restore_denormals`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if not _IS_X86:
            return _INT(0)
        slot = cgutils.alloca_once(builder, _INT)
        _call_control_register(builder, "stmxcsr", slot)
        before = builder.load(slot)
        builder.store(builder.or_(before, _INT(0x8040)), slot)
        _call_control_register(builder, "ldmxcsr", slot)
        return before

    return types.int32(), emit


@intrinsic
def restore_denormals(_: Any, before: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if _IS_X86:
            _call_control_register(builder, "ldmxcsr", cgutils.alloca_once_value(builder, arguments[0]))

    return types.void(types.int32), emit
