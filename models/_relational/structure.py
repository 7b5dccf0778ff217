"""Relational structures as data: items, cues, and which relation holds between which items."""

import itertools
import re
from dataclasses import dataclass

import numpy as np

from cogmap._errors import InputError


@dataclass(frozen=True, eq=False)
class Structure:
    """On each trial the learner sees two items and a cue, and picks one of the cue's relations."""

    items: tuple[str, ...]
    cues: tuple[str, ...]
    relations: tuple[str, ...]  # every cue has its own version of each
    facts: np.ndarray  # a row per kind of trial: first item, second item, cue, true relation
    coordinates: dict[str, np.ndarray]  # for analyses; the learner never sees them


def hierarchy(*sizes: int) -> Structure:
    """Items on a lattice, ranked along each axis. The axis is the cue.

    A pair is one rank apart on the cued axis, and anywhere on the others.
    """
    positions = np.array(list(itertools.product(*map(range, sizes))))
    axes = "xy"[: len(sizes)]
    facts = [
        (first, second, axis, relation)
        for axis in range(len(sizes))
        for first, second in itertools.permutations(range(len(positions)), 2)
        for relation, step in enumerate((1, -1))
        if positions[second, axis] - positions[first, axis] == step
    ]
    return Structure(
        items=tuple(",".join(map(str, position)) for position in positions),
        cues=tuple(axes),
        relations=("below", "above"),
        facts=np.array(facts),
        coordinates=dict(zip(axes, positions.T, strict=True)),
    )


def parse_structure(text: str) -> Structure:
    """`order:N` or `grid:NxM`."""
    match = re.fullmatch(r"order:(\d+)|grid:(\d+)x(\d+)", text)
    sizes = [int(size) for size in match.groups() if size] if match else []
    if not sizes or min(sizes) < 2:
        raise InputError(f"structure={text!r} is unknown. Use order:N or grid:NxM, with sizes of 2 or more.")
    return hierarchy(*sizes)
