"""What the learners share: checked settings, and the bookkeeping of each kind of task."""

import json
import math
import numbers
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from cogmap import InputError, NotApplicable, Range, Setup, Trial
from models._playing.settings import check_lengths

Parameters = Mapping[str, Range]
FITTED = Path(__file__).with_name("fitted.json")


def stored_presets(name: str) -> dict[str, Any]:
    """A zoo model's population on each benchmark, for `cogmap.score` without the people's files."""
    return json.loads(FITTED.read_text("utf-8")).get(name, {})


class Presets:
    def __get__(self, instance: Any, owner: Any) -> dict[str, Any]:
        return stored_presets((instance or owner).name)


def count(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        span = f"of {low} or more" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"The setting {name} must be a whole number {span}; got {value!r}.")
    return int(value)


def setting_in(episodes: np.ndarray, setting: np.ndarray) -> np.ndarray:
    """A setting's values in some of the episodes."""
    return setting[episodes] if setting.ndim else setting


def normalised(weights: np.ndarray) -> np.ndarray:
    return weights / np.einsum("...j->...", weights)[..., None]  # `sum` is slow along a short axis


class Learner:
    """A class that is its own factory. It keeps each of its `parameters` as an attribute of that name."""

    name: ClassVar[str]
    description: ClassVar[str]
    parameters: ClassVar[Parameters]
    vectorised = True
    max_settings = 512
    is_reference = False
    presets = Presets()

    def reset(self, setup: Setup, rng: np.random.Generator) -> None:
        """Begin new episodes."""
        n_episodes, self._n_items, _ = setup.entities.shape
        check_lengths({name: getattr(self, name) for name in self.parameters}, n_episodes)
        self._episode = np.arange(n_episodes)


class RankLearner(Learner):
    """A pair agent that scores each item, and learns from who won. Subclasses give `margin` and `learn`."""

    kind = "pair"

    def reset(self, setup: Setup, rng: np.random.Generator) -> None:
        """Begin new episodes."""
        if setup.n_choices != 2:
            raise NotApplicable(f"it chooses between 2 relations, and this task has {setup.n_choices}.")
        super().reset(setup, rng)

    def policy(self, trial: Trial) -> np.ndarray:
        """B x 2: the probabilities that the first item is below and above the second."""
        margin = self.margin(trial.first, trial.second, trial.cue)
        return expit([-margin, margin]).T

    def update(self, trial: Trial, choice: np.ndarray, reward: np.ndarray) -> None:
        """With two choices, either reward tells which item is the higher."""
        (told,) = np.nonzero((choice >= 0) & ~np.isnan(reward))
        if len(told):
            self.learn(told, *ordered_pairs(trial, told, choice == reward))

    def margin(self, first: np.ndarray, second: np.ndarray, cue: np.ndarray) -> np.ndarray:
        """The log-odds that the first item is the higher, in each episode."""
        raise NotImplementedError

    def learn(self, episodes: np.ndarray, winner: np.ndarray, loser: np.ndarray, cue: np.ndarray) -> None:
        """Learn in those episodes that had feedback."""
        raise NotImplementedError


def ordered_pairs(
    trial: Trial, episodes: np.ndarray, first_is_higher: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The higher item, the lower item and the cue, in some of the episodes."""
    first, second = trial.first[episodes], trial.second[episodes]
    higher = second + first_is_higher[episodes] * (first - second)
    return higher, first + second - higher, trial.cue[episodes]


class TableLearner(RankLearner):
    """A rank learner with a number for each item and cue, which starts at 0."""

    def reset(self, setup: Setup, rng: np.random.Generator) -> None:
        """Begin new episodes. `values` is B x N x cues."""
        super().reset(setup, rng)
        self.values = np.zeros((*setup.entities.shape[:2], setup.n_cues))

    def place(self, episodes: np.ndarray, item: np.ndarray, cue: np.ndarray) -> np.ndarray:
        """Indices into `values.ravel()`, which is faster to index than three axes."""
        return (episodes * self._n_items + item) * self.values.shape[2] + cue

    def margin(self, first: np.ndarray, second: np.ndarray, cue: np.ndarray) -> np.ndarray:
        """V[first] - V[second]."""
        values, episode = self.values.ravel(), self._episode
        return values[self.place(episode, first, cue)] - values[self.place(episode, second, cue)]

    def represent(self) -> dict[str, np.ndarray]:
        """`value`: one unit for each cue."""
        return {"value": self.values.copy()}


class TransitionLearner(Learner):
    """A sequence agent that learns from each step within a story. Subclasses give `expect` and `learn`."""

    kind = "sequence"

    def reset(self, setup: Setup, rng: np.random.Generator) -> None:
        """Begin new episodes."""
        super().reset(setup, rng)
        self._last: np.ndarray | None = None

    def predict(self) -> np.ndarray:
        """B x N: the probabilities of the next item. They are even before the first."""
        if self._last is None:
            return np.full((len(self._episode), self._n_items), 1 / self._n_items)
        return self.expect(self._last)

    def observe(self, item: np.ndarray, start: np.ndarray) -> None:
        """The step from one story's end to the next one's start is no transition."""
        if self._last is not None:
            self.learn(self._last, item, ~np.asarray(start, bool))
        self._last = np.array(item)

    def row(self, item: np.ndarray) -> np.ndarray:
        """Each episode's row for its `item`, in a table whose first axis has episodes x items."""
        return self._episode * self._n_items + item

    def expect(self, item: np.ndarray) -> np.ndarray:
        """B x N: the probabilities of what follows each episode's `item`."""
        raise NotImplementedError

    def learn(self, before: np.ndarray, after: np.ndarray, linked: np.ndarray) -> None:
        """Learn a transition where `linked` is True. Elsewhere `after` begins a story."""
        raise NotImplementedError
