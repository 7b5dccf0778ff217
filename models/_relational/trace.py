"""Run a trained model in test domains, and label what it did."""

import dataclasses

import numpy as np
import xarray as xr
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from cogmap._command import progress_bar
from cogmap._errors import InputError
from models._checkpoint import State
from models._relational import kernel
from models._relational.config import RelationalConfig
from models._relational.entities import load_entities
from models._relational.episodes import Episodes, Stream, draw_episodes
from models._relational.structure import parse_structure

EARLIER_TRIALS = 25  # the paper fits the grid phase this many trials before the end

_STATE_DIMENSIONS = ("domain", "item", "state_unit")
_VARIABLES = {
    "state": (_STATE_DIMENSIONS, "Each item's state after the last trial (equation 4)"),
    "address": (
        ("domain", "item", "slot"),
        "Each item's softmax over slots after the last trial (equation 4)",
    ),
    "state_earlier": (_STATE_DIMENSIONS, f"The state {EARLIER_TRIALS} trials before the end"),
    "state_rerun": (_STATE_DIMENSIONS, "The state after a second run of the domain, from an empty memory"),
    "reward": (("domain", "trial"), "1 where the model chose the true relation"),
}


def relational_trace(
    weights: State, config: RelationalConfig, *, seed: int, entities: str, domains: int, trials: int
) -> xr.Dataset:
    if trials < EARLIER_TRIALS:
        raise InputError(f"--trials must be at least {EARLIER_TRIALS}, for the earlier states; got {trials}.")
    # Every model, the null too, is tested on the real task.
    config = dataclasses.replace(config, random_rewards=False)
    structure = parse_structure(config.structure)
    source = load_entities(entities, len(structure.items), config.entity_dimensions)
    records = []
    with threadpool_limits(1), progress_bar(show=domains * trials > 2_000_000) as progress:
        for index in progress.track(range(domains), description="Test domains"):
            domain = [source.domain(Stream.TEST_DOMAIN, seed, index)]
            first, second = (
                draw_episodes(domain, structure, config, trials, stream.generator(seed, index))
                for stream in (Stream.TEST_TRIALS, Stream.RERUN_TRIALS)
            )
            records.append(_record_domain(weights, config, first, second))
    variables = {
        name: (dimensions, np.concatenate([record[name] for record in records]), {"description": description})
        for name, (dimensions, description) in _VARIABLES.items()
    }
    coordinates = {"domain": np.arange(domains), "item": np.arange(len(structure.items))}
    coordinates["trial"] = np.arange(1, trials + 1)
    positions = {axis: ("item", ranks) for axis, ranks in structure.coordinates.items()}
    return xr.Dataset(variables, {**coordinates, **positions}, {"kind": "relational", "entities": entities})


def _record_domain(
    weights: State, config: RelationalConfig, episodes: Episodes, rerun: Episodes
) -> dict[str, np.ndarray]:
    earlier = kernel.run_episodes(weights, episodes.trials(0, -EARLIER_TRIALS), config)
    final = kernel.run_episodes(
        weights, episodes.trials(-EARLIER_TRIALS)._replace(memory=earlier.memory), config
    )
    address = softmax(final.memory, axis=-1)
    return {
        "state": address @ weights["keys"],
        "address": address,
        "state_earlier": softmax(earlier.memory, axis=-1) @ weights["keys"],
        "state_rerun": softmax(kernel.run_episodes(weights, rerun, config).memory, axis=-1) @ weights["keys"],
        "reward": np.concatenate([earlier.rewards, final.rewards], axis=1),
    }
