"""How the fused kernels are compiled, cached and given memory."""

import hashlib
import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import lowering
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering

from models._devices import simd

# Without numba's runtime a kernel cannot allocate, and taking a row of an array costs no reference count.
_OPTIONS: dict[str, Any] = {"_nrt": False, "fastmath": {"contract"}, "error_model": "numpy"}


class _CompactLower(lowering.Lower):
    def setup_function(self, description: Any) -> None:
        super().setup_function(description)
        self.function.attributes.add("optsize")


@register_pass(mutates_CFG=True, analysis_only=False)
class _CompactLowering(NativeLowering):
    _name, lowering_class = "cogmap_compact_lowering", _CompactLower


class CompactCompiler(Compiler):
    """Unrolls no loop. Where loops take a few turns, unrolling slows both the compiler and the code."""

    def define_pipelines(self) -> Any:
        [manager] = super().define_pipelines()
        manager.passes = [
            (_CompactLowering if kind is NativeLowering else kind, text) for kind, text in manager.passes
        ]
        manager.finalize()
        return [manager]


def step(function: Callable[..., Any]) -> Any:
    """Compile a part of a kernel, to be inlined where it is used."""
    return numba.njit(
        forceinline=True,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        pipeline_class=CompactCompiler,
        **_OPTIONS,
    )(function)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile an entry point, cached on disk where possible. Define it after the steps that it calls.

    `options` are numba's.
    """
    # numba's cache watches only the entry point's own file, so all else that decides the code goes into its
    # name. So does the vector width, which follows the processor even where numba compiles for a generic one.
    sources = {__file__: "", simd.__file__: ""} | _sources(function, {})
    parts = sorted(Path(file).read_bytes() + constants.encode() for file, constants in sources.items())
    digest = hashlib.sha256(b"".join(parts))
    function.__qualname__ += f"_{digest.hexdigest()[:10]}_{simd.LANES}"
    options = _OPTIONS | {"nogil": True, "no_cfunc_wrapper": True} | options
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder for the cache is writable
        return numba.njit(**options)(function)


def _sources(function: Any, found: dict[str, str]) -> dict[str, str]:
    """Each file whose compiled functions it can reach, with the constants that are in scope there."""
    scope = function.__globals__
    # A named tuple's fields are compiled to positions.
    values = {name: getattr(v, "_fields", v) if isinstance(v, type) else v for name, v in scope.items()}
    found[function.__code__.co_filename] = repr(
        {name: value for name, value in values.items() if _is_constant(value) and not name.startswith("__")}
    )
    for value in scope.values():
        if type(value).__module__.startswith("numba.") and hasattr(value, "__wrapped__"):
            source = inspect.unwrap(value)
            if source.__code__.co_filename not in found:
                _sources(source, found)
    return found


def _is_constant(value: object) -> bool:
    return all(map(_is_constant, value)) if isinstance(value, tuple) else np.isscalar(value)


def padded(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def aligned_zeros(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line."""
    size = math.prod(shape)
    room = np.zeros(size + 16, dtype=np.float32)
    start = -room.ctypes.data % 64 // 4
    return room[start : start + size].reshape(shape)
