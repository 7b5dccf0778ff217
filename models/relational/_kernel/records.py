"""Arrays at fixed places in a record, as NumPy and the code of `emit` see them. No bound is checked."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from models._devices.jit import aligned_zeros, padded
from models._devices.simd import LANES
from models.relational._kernel import emit
from models.relational._kernel.emit import FLOAT, INTEGER, VECTOR, Index, Operand, Register, builder

_CACHE_LINE = 64


def _offset(pointer: ir.Value, n_bytes: Index) -> ir.Value:
    start = builder().bitcast(pointer, cgutils.voidptr_t)
    return builder().gep(start, [emit.convert(n_bytes, INTEGER)])


def _load(pointer: ir.Value, kind: ir.Type) -> ir.Value:
    return builder().load(builder().bitcast(pointer, kind.as_pointer()), align=4, typ=kind)


def _store(pointer: ir.Value, code: ir.Value) -> None:
    builder().store(code, builder().bitcast(pointer, code.type.as_pointer()), align=4)


@dataclass(frozen=True)
class Array:
    """`array[i]` is a row, or in the last dimension a number. A row's vectors are numbered from 0."""

    pointer: ir.Value
    shape: tuple[Any, ...]
    strides: tuple[Index, ...]  # in bytes
    kind: ir.Type = FLOAT

    @property
    def n_vectors(self) -> int:
        return -(-self.shape[-1] // LANES)

    def __getitem__(self, index: Any) -> Any:
        pointer = _offset(self.pointer, index * self.strides[0])
        if len(self.shape) == 1:
            return Operand(_load(pointer, self.kind))
        return Array(pointer, self.shape[1:], self.strides[1:], self.kind)

    def __setitem__(self, index: Index, number: Operand) -> None:
        _store(_offset(self.pointer, index * self.strides[0]), emit.convert(number, self.kind))

    def pair(self) -> list["Array"]:
        return [self[0], self[1]]

    def load(self, k: Index) -> Operand:
        return Operand(_load(_offset(self.pointer, k * (4 * LANES)), VECTOR))

    def load_first(self, k: Index, count: int) -> Operand:
        """For a row that has no padding: `count` lanes, and then zeros."""
        part = _load(_offset(self.pointer, k * (4 * LANES)), ir.VectorType(FLOAT, count))
        return Operand(emit.shuffle(part, part.type(None), (min(lane, count) for lane in range(LANES))))

    def store(self, k: Index, vector: Operand | float) -> None:
        _store(_offset(self.pointer, k * (4 * LANES)), emit.convert(vector, VECTOR))

    def load_four(self, index: Index) -> Operand:
        return Operand(_load(_offset(self.pointer, index * 4), emit.FOUR))

    def store_four(self, index: Index, lanes: Operand) -> None:
        _store(_offset(self.pointer, index * 4), lanes.code)

    def store_pair(self, both: Operand, indices: Sequence[Index] = (0, 1)) -> None:
        """What `emit.reduce_pair` gave, at one or two indices."""
        for side, index in enumerate(indices):
            self[index] = emit.lane(both, side * LANES // 2)

    def add(self, k: Index, vector: Operand) -> None:
        self.store(k, self.load(k) + vector)


class RecordLayout:
    """A field is the shape of a float32 array, `int`, or the layout of another record that it points to.

    Rows are padded with zeros to whole vectors.
    """

    def __init__(self, **fields: Any) -> None:
        self.fields, self.offsets, self.size = fields, {}, 0
        for name, field in sorted(fields.items(), key=lambda item: not isinstance(item[1], tuple)):
            self.offsets[name] = self.size
            self.size += _strides(field)[0] if isinstance(field, tuple) else 8
        self.size = padded(self.size, _CACHE_LINE) | _CACHE_LINE  # an odd number spreads over the cache

    def zeros(self, count: int) -> np.ndarray:
        return aligned_zeros(count, self.size // 4)

    def view(self, records: np.ndarray, name: str) -> np.ndarray:
        """That field of each record, without its padding."""
        shape = self.fields[name]
        strides = (self.size, *_strides(shape)[1:])
        return np.ndarray((len(records), *shape), np.float32, records, self.offsets[name], strides)


def _strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The whole array's bytes come first."""
    row = 4 * padded(shape[-1], LANES)
    row += _CACHE_LINE * (row % 512 == 0)  # rows a large power of two apart compete for one part of the cache
    strides = [row, 4]
    for size in reversed(shape[:-1]):
        strides.insert(0, size * strides[0])
    return tuple(strides)


class Record:
    """Its fields are its attributes."""

    pointer: ir.Value
    layout: RecordLayout

    def __init__(self, pointer: ir.Value, layout: RecordLayout) -> None:
        vars(self).update(pointer=pointer, layout=layout)

    def __getattr__(self, name: str) -> Any:
        field, pointer = self.layout.fields[name], _offset(self.pointer, self.layout.offsets[name])
        if isinstance(field, tuple):
            return Array(pointer, field, _strides(field)[1:])
        if field is int:
            return Operand(_load(pointer, INTEGER))
        return Record(_load(pointer, cgutils.voidptr_t), field)

    def __setattr__(self, name: str, value: "Operand | Record") -> None:
        code = value.pointer if isinstance(value, Record) else value.code
        _store(_offset(self.pointer, self.layout.offsets[name]), code)

    def after(self, count: Index) -> "Record":
        return Record(_offset(self.pointer, count * self.layout.size), self.layout)


class Records:
    """A `for` over them is a loop in the code."""

    MOST = 32  # that `having` can list

    def __init__(self, nth: Callable[[Index], Record], count: Index) -> None:
        self.nth, self.count = nth, count

    def __iter__(self) -> Iterator[Record]:
        return (self.nth(index) for index in emit.loop(self.count))

    def having(self, name: str, number: Index) -> "Records":
        """Those whose field has that number. Listing them saves a mispredicted branch in each loop."""
        chosen = cgutils.alloca_once(builder(), cgutils.voidptr_t, self.MOST)
        count = Register(0, INTEGER)
        for record in self:
            _store(_offset(chosen, count.get() * 8), record.pointer)
            count.add(emit.where(getattr(record, name), "==", number))
        return Records(
            lambda index: Record(_load(_offset(chosen, index * 8), cgutils.voidptr_t), record.layout),
            count.get(),
        )
