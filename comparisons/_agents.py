"""The agents of a study: the zoo's models and each `--agent`, with their labels, seeds and traces."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xarray as xr

import cogmap
import models
from comparisons._failures import Failures

LANGUAGE_TRIALS, LANGUAGE_DOMAINS = 400, 10  # more would exceed a small model's context, and take days


@dataclass(frozen=True, eq=False)
class StudyAgent:
    label: str  # for the `model` column
    seeds: tuple[int, ...]
    checkpoints: Mapping[int, models.Checkpoint]  # empty where nothing was trained
    make: models.AgentFactory

    @property
    def config(self) -> Mapping[str, Any]:
        return self.checkpoints[self.seeds[0]].config if self.checkpoints else {}

    @property
    def trials_per_epoch(self) -> float:
        """Summed over the domains of a batch. NaN where nothing was trained."""
        return self.config.get("trials", math.nan) * self.config.get("batch_size", math.nan)

    @property
    def is_language(self) -> bool:
        return self.make.family == "language"

    @property
    def is_our_code(self) -> bool:
        """Whether nothing outside the zoo and its weights can change its play."""
        return self.make.family in ("relational", "learner")

    def workload(self, domains: int, trials: int, asked_domains: int | None) -> tuple[int, int]:
        """The domains and trials that it plays, given the study's usual numbers and any `--domains`."""
        if self.is_language:
            domains, trials = LANGUAGE_DOMAINS, LANGUAGE_TRIALS
        return asked_domains or domains, trials

    @property
    def entity_size(self) -> int:
        return self.config.get("entity_dimensions", 700)

    def trace(
        self,
        model_seed: int,
        structure: str,
        entities: str,
        domains: int,
        trials: int,
        seed: int,
        player: Any = None,
        **options: Any,
    ) -> xr.Dataset:
        """One seed's trace. `options` are for `cogmap.rollout`. A relational model on its own structure is
        exported instead, with its earlier and rerun states, its own probes, and both normalisations.
        A `player` plays in the place of the agent that `make` would give."""
        seed += model_seed  # each model seed meets its own domains, so that the seeds are independent samples
        if self.make.export_replaces_rollout(structure):
            checkpoint = self.checkpoints[model_seed]
            trace = models.export(checkpoint, seed=seed, entities=entities, domains=domains, trials=trials)
        else:
            agent = player or self.make(model_seed)
            task = cogmap.tasks.relational(structure, entities, entity_size=self.entity_size)
            episodes = task.episodes(domains, trials, seed=seed)
            options |= {"progress": False, "check_reset": not self.is_our_code}  # the tests check the zoo's
            trace = cogmap.rollout(agent, episodes, seed=seed, name=self.label, **options)
        return trace.assign_attrs(model=self.label, model_seed=model_seed, entities=entities)

    def try_out(self, structure: str) -> None:
        """Play a tiny episode, so that a faulty agent fails before the long work."""
        self.trace(self.seeds[0], structure, entities="synthetic", domains=3, trials=25, seed=0, probes=[1])

    def obstacle(self, structure: str) -> str | None:
        """What stops it from playing a tiny episode, if anything does."""
        try:
            self.try_out(structure)
        except (cogmap.NotApplicable, cogmap.AgentError) as error:
            return str(error)
        return None


def zoo_agent(name: str, own_runs: Path | None = None, *, n_seeds: int = 4) -> StudyAgent:
    """A zoo model. `own_runs`/NAME, where it has seeds, replaces the shipped ones."""
    is_own = own_runs is not None and any((own_runs / name).glob("seed-*/checkpoint.safetensors"))
    return _with_seeds(name, models.factory(own_runs / name if own_runs and is_own else name), n_seeds)


def added_agents(
    sources: Sequence[str],
    structure: str | None,
    failures: Failures,
    *,
    beside: Collection[str],
    n_seeds: int,
) -> list[StudyAgent]:
    """The values of `--agent`, less those that fail when imported, or cannot play `structure`.

    `beside` names the zoo models that the study shows anyway. What has no trained seeds gets `n_seeds`.
    """
    zoo, factories = set(models.names()["name"]), {}
    names = {source: _name_before_import(source) for source in sources if source not in beside}
    for source, name in names.items():
        with failures.catching(name if [*names.values(), *zoo].count(name) == 1 else source):
            factories[source] = models.factory(source)
    labels = {source: factory.name for source, factory in factories.items()}
    # A label that is taken gains the name of its file or folder, and if that is not enough, all its path.
    for place in (lambda source: _place(source, factories[source]), str):
        uses = Counter([*labels.values(), *zoo, *beside])
        for source in [source for source, label in labels.items() if uses[label] > 1 and source not in zoo]:
            labels[source] = f"{factories[source].name} ({place(source)})"
    found = [_with_seeds(labels[source], factory, n_seeds) for source, factory in factories.items()]
    # A language model is slow, and its real run refuses a fault at once.
    for agent in (each for each in found if structure and not each.is_language):
        with failures.catching(agent.label):
            _try_out(agent, str(structure))
    return [agent for agent in found if not failures.is_out(agent.label)]


def _try_out(agent: StudyAgent, structure: str) -> None:
    """An agent that was written for one cue is not at fault, though it may not say so itself."""
    try:
        agent.try_out(structure)
    except cogmap.AgentError as error:
        task = cogmap.tasks.relational(structure).structure
        if len(task.cues) > 1 and not agent.obstacle(f"order:{len(task.items)}"):
            why = f"{agent.label} plays with one cue, but fails with {len(task.cues)}. {error}"
            raise cogmap.NotApplicable(why) from error
        raise


def _name_before_import(source: str) -> str:
    where, _, name = source.rpartition(":")
    return Path(where).stem if name == "make" and where.endswith(".py") else name


def _place(source: str, factory: models.AgentFactory) -> str:
    """The name of an agent's file or folder, or of the folder above if that is the agent's own name."""
    if factory.family != "user":
        return Path(source).resolve().name
    path = Path(source.rpartition(":")[0]).resolve()
    return path.parent.name if path.stem == factory.name else path.name


def _with_seeds(label: str, factory: models.AgentFactory, n_seeds: int) -> StudyAgent:
    seeds = tuple(range(n_seeds) if factory.seeds is None else factory.seeds)
    return StudyAgent(label, seeds, factory.checkpoints, factory)
