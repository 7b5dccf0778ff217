"""Compile the kernel for a model's sizes, and call it on NumPy's arrays."""

import hashlib
import json
import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from models._checkpoint import State
from models._devices.jit import kernel
from models._devices.simd import flush_denormals, restore_denormals
from models.relational._config import ADAM_BETAS, ADAM_EPSILON, RelationalConfig
from models.relational._draws import Draws, EpochOutcome, check_fit
from models.relational._kernel import emit, layout
from models.relational._kernel.layout import Sizes
from models.relational._kernel.program import Epoch, EpochArguments
from models.relational._kernel.records import Array
from models.relational._weights import MEAN, SQUARE

_WITH_MOMENTS = ("", MEAN, SQUARE)
_MOST_IN_STEP = 8
_BYTES_IN_STEP = 20_000  # their trials should share the fastest cache with the weights


def run_episodes(state: State, episodes: Draws, config: RelationalConfig) -> EpochOutcome:
    """Run the trials with the weights fixed."""
    sizes = layout.sizes_of(state, episodes.memory.shape[1])
    check_fit(episodes, state["keys"].shape, state["output_bias"].shape)
    return _play(sizes, layout.pack(layout.layouts(sizes).weights, state, ("",)), episodes, config)


def train_epoch(
    state: State, episodes: Draws, config: RelationalConfig, epoch: int
) -> tuple[State, EpochOutcome]:
    sizes = layout.sizes_of(state, episodes.memory.shape[1])
    check_fit(episodes, state["keys"].shape, state["output_bias"].shape)
    of_weights, (beta1, beta2) = layout.layouts(sizes).weights, ADAM_BETAS
    weights = layout.pack(of_weights, state, _WITH_MOMENTS, spare=1)
    counts = (
        config.updates_before(epoch) + 1 + np.arange(math.ceil(episodes.uniform.shape[1] / config.window))
    )
    adam = np.stack([config.rate_in(epoch) / (1 - beta1**counts), 1 / np.sqrt(1 - beta2**counts)], axis=1)
    outcome = _play(sizes, weights, episodes, config, adam)
    return layout.unpack(of_weights, weights, _WITH_MOMENTS), outcome


def _play(
    sizes: Sizes,
    weights: np.ndarray,
    episodes: Draws,
    config: RelationalConfig,
    adam: np.ndarray | None = None,
) -> EpochOutcome:
    layouts, n_domains, trains = layout.layouts(sizes), len(episodes.gram), adam is not None
    domains = layouts.domain.zeros(n_domains)
    memory = layouts.domain.view(domains, "memory")
    memory[...], layouts.domain.view(domains, "gram")[...] = episodes.memory, episodes.gram
    window = config.window if trains else 1
    n_groups = math.ceil(n_domains / np.clip(_BYTES_IN_STEP // layouts.trial.size, 1, _MOST_IN_STEP))
    in_step = math.ceil(n_domains / n_groups)
    given = EpochArguments(
        weights=weights,
        domains=domains,
        scratch=layouts.scratch.zeros(in_step),
        tape=layouts.trial.zeros(window * in_step),
        facts=np.ascontiguousarray(episodes.facts, np.int64),
        uniform=np.ascontiguousarray(episodes.uniform, np.float32),
        noise=np.ascontiguousarray(episodes.noise, np.float32),
        choices=np.zeros(episodes.uniform.shape, np.int32),
        p_correct=np.zeros(episodes.uniform.shape, np.float32),
        adam=np.asarray([[]] if adam is None else adam, np.float32),
        window=int(window),
        write_rate=np.float32(config.write_rate),
        prior_weight=np.float32(config.prior_weight),
    )
    summed_loss = _compiled("train" if trains else "run", sizes)(given)
    rewards = (given.choices == episodes.facts[..., 3]).astype(np.uint8)
    return EpochOutcome(rewards, summed_loss, memory, given.choices, given.p_correct)


@cache
def _compiled(method: str, sizes: Sizes) -> Callable[[EpochArguments], float]:
    request = json.dumps([method, sizes])

    def play(given: EpochArguments) -> float:
        mode = flush_denormals()
        summed_loss = _write_epoch(request, given)
        restore_denormals(mode)
        return summed_loss

    # The name is the key of numba's cache, which cannot see the plain Python that writes the code.
    sources = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    digest = hashlib.sha256(sources + repr((request, ADAM_BETAS, ADAM_EPSILON)).encode()).hexdigest()
    play.__qualname__ = f"{method}_{digest[:16]}"
    return kernel(play)


@intrinsic(prefer_literal=True)
def _write_epoch(_: Any, request: Any, given: Any) -> Any:
    method, sizes = json.loads(request.literal_value)

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def wrap(value: Any, kind: Any) -> Array | emit.Operand:
            if not isinstance(kind, types.Array):
                return emit.Operand(value)
            array = context.make_array(kind)(context, builder, value)
            shape, strides = (
                tuple(map(emit.Operand, cgutils.unpack_tuple(builder, x)))
                for x in (array.shape, array.strides)
            )
            strides = (*strides[:-1], kind.dtype.bitwidth // 8)
            return Array(array.data, shape, strides, context.get_data_type(kind.dtype))

        with emit.writing_with(builder):
            fields = EpochArguments(*map(wrap, cgutils.unpack_tuple(builder, arguments[1]), given))
            return getattr(Epoch(fields, layout.layouts(Sizes(*sizes))), method)().code

    return types.float64(request, given), write
