"""The records that the kernel works on. Slots are the contiguous axis wherever they occur."""

from functools import cache
from typing import NamedTuple

import numpy as np

from models._checkpoint import State
from models._devices.simd import LANES
from models.relational._kernel.records import RecordLayout

_TRANSPOSED = ("keys", "relations", "hidden_weight")  # those that multiply a state


class Sizes(NamedTuple):
    """The kernel is compiled for each set of these."""

    slots: int
    state_units: int
    prior_units: int
    items: int
    cues: int
    relations: int


class Layouts(NamedTuple):
    weights: RecordLayout
    domain: RecordLayout
    scratch: RecordLayout  # one for each of the domains that are played in step
    trial: RecordLayout  # a window's trials are the tape of the backward pass


def sizes_of(state: State, n_items: int) -> Sizes:
    (slots, state_units), (cues, relations, prior_units) = state["keys"].shape, state["output_weight"].shape
    return Sizes(slots, state_units, prior_units, n_items, cues, relations)


@cache
def layouts(sizes: Sizes) -> Layouts:
    """A dimension of 2 is the pair of items, unless it says otherwise."""
    H, S, P, N, C, A = sizes
    weights = RecordLayout(
        keys=(S, H),
        relations=(C, A, S, S),
        log_sigma=(1,),
        hidden_weight=(S, P),
        hidden_bias=(P,),
        output_weight=(C, A, P),
        output_bias=(C, A),
    )
    domain = RecordLayout(memory=(N, H), gram=(N, N))
    scratch = RecordLayout(
        shifts=(2,),  # what a softmax, or its derivative, subtracts
        sums=(2 * LANES,),
        scales=(2,),
        powers=(2, max(H, A, P)),  # of two, between the passes of an exponential
        d_recalled=(2, N),
        d_write_states=(2, S),
        d_scores=(A,),
        d_logits=(A,),
        d_expected=(A, S),
        along=(A,),  # the part of d_expected that would only change the length
        memory=(N, H),  # wound back trial by trial
        d_memory=(N, H),
    )
    trial = RecordLayout(
        read_addresses=(2, H),  # softmax(Mᵀ x)
        states=(2, S),
        expected=(A, S),  # ρ(R_a s); on the way back, the gradient of R_a s
        hidden=(P,),  # on the way back, the gradient of its input
        inverse_lengths=(A,),  # 1 / |R_a s|
        log_likelihood=(A,),
        beliefs=(2, A),  # the prior and the posterior
        uniform=(1,),
        imagined=(S,),  # s', and before that its noise
        write_addresses=(2, H),  # softmax(W s); on the way back, the gradient of W s
        recalled=(2, N),
        errors=(2, N),  # α (x - recalled)
        d_states=(2, S),
        **dict.fromkeys(("first", "second", "cue", "answer", "choice", "reward"), int),
        domain=domain,
        scratch=scratch,
    )
    return Layouts(weights, domain, scratch, trial)


def _view(layout: RecordLayout, records: np.ndarray, name: str) -> np.ndarray:
    view = layout.view(records, name)
    return view.mT if name in _TRANSPOSED else view


def pack(layout: RecordLayout, state: State, prefixes: tuple[str, ...], spare: int = 0) -> np.ndarray:
    """For each prefix, a record of the arrays named by it and a weight's name. Then records of zeros."""
    records = layout.zeros(len(prefixes) + spare)
    for name in layout.fields:
        for view, prefix in zip(_view(layout, records, name), prefixes, strict=False):
            view[...] = state[prefix + name]
    return records


def unpack(layout: RecordLayout, records: np.ndarray, prefixes: tuple[str, ...]) -> State:
    views = {name: _view(layout, records, name) for name in layout.fields}
    return {prefix + name: views[name][k].copy() for k, prefix in enumerate(prefixes) for name in views}
