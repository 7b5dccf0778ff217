"""Small dense products and softmax, in tiles that fit 16 registers. A pair shares one pass over a matrix.

In the forward pass, the order of each sum decides its rounding, and through the sampled choices the whole
trace. Keep it.
"""

import math
from collections.abc import Callable, Iterator, Sequence

from models._devices.simd import LANES
from models.relational._kernel import emit
from models.relational._kernel.emit import Index, Operand, Register, even_tiles, splat, tiles, unrolled
from models.relational._kernel.records import Array, Record, Records

Rows = Sequence[Array]


def vectors(row: Array) -> Iterator[Index]:
    return iter(unrolled(row.n_vectors))


def vectors_to_the_last(row: Array, most: int) -> Iterator[list[Index]]:
    """In tiles. The last is outside the loop, so that `with_padding` can tell it."""
    before_last = (row.n_vectors - 1) // most * most
    yield from tiles(before_last, most)
    yield list(range(before_last, row.n_vectors))


def with_padding(row: Array, k: Index, x: Operand, padding: float) -> Operand:
    """`x`, but with `padding` in the lanes where the row's vector `k` has no numbers."""
    if not isinstance(k, int) or (k + 1) * LANES <= row.shape[0]:
        return x
    lanes = (lane + LANES * (k * LANES + lane >= row.shape[0]) for lane in range(LANES))
    return Operand(emit.shuffle(x.code, splat(padding).code, lanes))


def products(x: Array, y: Array) -> Operand:
    """A vector whose total is x · y."""
    sums = Register()
    for k in vectors(x):
        sums.add_product(x.load(k), y.load(k))
    return sums.get()


def project(outs: Rows, matrix: Array, xs: Rows, rows: list[Index]) -> None:
    """out = matrix @ x for each x, in one of `tiles(n, 4)` of the rows."""
    sums = [[Register() for _ in rows] for _ in xs]
    add_products(sums, matrix, xs, rows)
    for out, own in zip(outs, sums, strict=True):
        out.store_four(rows[0], emit.totals([each.get() for each in own]))


def add_products(sums: list[list[Register]], matrix: Array, xs: Rows, rows: list[Index]) -> None:
    """`project`, before the lanes are totalled."""
    matrix_rows = [matrix[row] for row in rows]
    for k in vectors(matrix):
        parts = [x.load(k) for x in xs]
        for place, row in enumerate(matrix_rows):
            weights = row.load(k)
            for own, part in zip(sums, parts, strict=True):
                own[place].add_product(weights, part)


def combine(out: Array, x: Array, matrix: Array) -> None:
    """out = x @ matrix."""
    for columns in even_tiles(matrix.n_vectors, 3):
        sums = [[Register() for _ in range(4)] for _ in columns]
        for rows in tiles(matrix.shape[0], 4):
            for place, row in enumerate(rows):
                factor, weights = splat(x[row]), matrix[row]
                for k, own in zip(columns, sums, strict=True):
                    own[place].add_product(factor, weights.load(k))
        for k, (a, b, c, d) in zip(columns, sums, strict=True):
            out.store(k, (a.get() + b.get()) + (c.get() + d.get()))


def combine_pair(pair: Rows, matrix: Array, columns: list[Index]) -> list[list[Operand]]:
    """Those vectors of pair @ matrix."""
    sums = [[Register() for _ in columns] for _ in pair]
    for rows in tiles(matrix.shape[0], 4):
        for row in rows:
            factors, weights = [splat(x[row]) for x in pair], matrix[row]
            for place, k in enumerate(columns):
                part = weights.load(k)
                for own, factor in zip(sums, factors, strict=True):
                    own[place].add_product(factor, part)
    return [[each.get() for each in own] for own in sums]


def add_outer_pair(matrix: Array, left: Rows, right: Rows, rows: list[Index]) -> None:
    """matrix += left.T @ right, in those rows."""
    factors = [(matrix[row], splat(left[0][row]), splat(left[1][row])) for row in rows]
    for k in vectors(matrix):
        first, second = right[0].load(k), right[1].load(k)
        for row, a, b in factors:
            row.store(k, row.load(k) + a * first + b * second)


def add_outers(matrix: Array, *terms: tuple[Records, Callable[[Record], list[tuple[Array, Array]]]]) -> None:
    """matrix += outer(x, y), for the (x, y) that each term's function takes from each of its trials."""
    for columns in even_tiles(matrix.n_vectors, 3):
        for rows in even_tiles(matrix.shape[0], 4 if len(columns) == 3 else 5):
            sums = [[Register(matrix[row].load(k)) for k in columns] for row in rows]
            for trials, factors in terms:
                for trial in trials:
                    for x, y in factors(trial):
                        parts = [y.load(k) for k in columns]
                        for row, own in zip(rows, sums, strict=True):
                            factor = splat(x[row])
                            for each, part in zip(own, parts, strict=True):
                                each.add_product(factor, part)
            for row, own in zip(rows, sums, strict=True):
                for k, each in zip(columns, own, strict=True):
                    matrix[row].store(k, each.get())


def softmax_pairs(trials: Records, name: str, logits: Callable[[Record], Rows] | None = None) -> None:
    """Into each trial's field `name`, which by default holds the logits."""

    def pair(trial: Record) -> Rows:
        return logits(trial) if logits else getattr(trial, name).pair()

    def load(row: Array, k: Index) -> Operand:
        return with_padding(row, k, row.load(k), -math.inf)

    for trial in trials:
        rows, peaks = pair(trial), [Register(-math.inf), Register(-math.inf)]
        for columns in vectors_to_the_last(rows[0], 8):
            for row, peak in zip(rows, peaks, strict=True):
                parts = [load(row, k) for k in columns]
                while len(parts) > 1:
                    parts = [*parts[2:], emit.maximum(*parts[:2])]
                peak.set(emit.maximum(peak.get(), parts[0]))
        trial.scratch.shifts.store_pair(emit.reduce_pair([peak.get() for peak in peaks], emit.maximum))
    for trial in trials:
        rows, outs, scratch = pair(trial), getattr(trial, name).pair(), trial.scratch
        shifts = [splat(scratch.shifts[side]) for side in range(2)]
        for columns in vectors_to_the_last(rows[0], 2):
            places = [(side, k) for k in columns for side in range(2)]
            splits = [emit.split_exponent(load(rows[side], k) - shifts[side]) for side, k in places]
            for (side, k), (power, rest) in zip(places, splits, strict=True):
                scratch.powers[side].store(k, power)
                outs[side].store(k, rest)
        sums = [Register(), Register()]  # in a second pass, or the registers would not suffice
        for columns in tiles(outs[0].n_vectors, 2):
            places = [(side, k) for k in columns for side in range(2)]
            parts = [emit.finish_exp(scratch.powers[side].load(k), outs[side].load(k)) for side, k in places]
            for (side, k), part in zip(places, parts, strict=True):
                outs[side].store(k, part)
                sums[side].add(part)
        for side in range(2):
            scratch.sums.store(side, sums[side].get())  # totalled apart, which keeps the chains short
    for trial in trials:
        scratch = trial.scratch
        scratch.scales.store_pair(1 / emit.reduce_pair([scratch.sums.load(side) for side in range(2)]))
    for trial in trials:
        outs, scales = getattr(trial, name).pair(), [splat(trial.scratch.scales[side]) for side in range(2)]
        for columns in tiles(outs[0].n_vectors, 8):
            for out, scale in zip(outs, scales, strict=True):
                for k in columns:
                    out.store(k, out.load(k) * scale)
