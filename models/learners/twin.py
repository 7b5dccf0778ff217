"""One small network scores both entities, and learns by gradient descent within the episode.

    h(e) = tanh(e W)
    q    = logistic((h(winner) - h(loser)) · v[cue])
    W, v follow the gradient of log q

Nelli et al. (2023), Neuron 111:1504, also model ranking by online gradient descent. This network is not
theirs, and lacks their rule for assembling knowledge.
"""

from typing import ClassVar

import numpy as np
from scipy.special import expit

from cogmap import Range, Setup
from models._playing.settings import Numbers, as_setting
from models.learners._shared import Parameters, RankLearner, count, setting_in


class Twin(RankLearner):
    """A network with one hidden layer, which starts every episode from the same random weights.

    Parameters
    ----------
    seed : int
        Draws the first weights.
    rate : float or array of shape (episodes,)
        The size of a gradient step.
    scale : float or array of shape (episodes,)
        The SD of the first `W`. That of the first `v` is 1 / sqrt(units).
    units : int
        The number of hidden units.

    Notes
    -----
    An episode has only N entities, so the learner keeps their drives, ``entities @ W``, in place of `W`. A
    step of ``outer(e, d)`` in `W` adds ``(other @ e) * d`` to each other entity's drive, so this is exact.
    """

    name = "twin"
    description = "One small network scores both entities, and learns by gradient descent in the episode"
    parameters: ClassVar[Parameters] = {"rate": Range(0.003, 3, log=True), "scale": Range(0.01, 3, log=True)}
    max_settings = 128

    def __init__(self, seed: int = 0, *, rate: Numbers = 0.4, scale: Numbers = 1.0, units: int = 20) -> None:
        self.seed, self.units = count("seed", seed, 0), count("units", units, 1, 10_000)
        self.rate, self.scale = as_setting("rate", rate, 0), as_setting("scale", scale, 0)

    def first_weights(self, entity_size: int, n_cues: int) -> tuple[np.ndarray, np.ndarray]:
        """`W` at a `scale` of 1, E x units, and `v`, cues x units."""
        rng = np.random.default_rng(self.seed)
        hidden = rng.standard_normal((entity_size, self.units))
        return hidden, rng.normal(0, self.units**-0.5, (n_cues, self.units))

    def reset(self, setup: Setup, rng: np.random.Generator) -> None:
        """Begin new episodes."""
        super().reset(setup, rng)
        entities = np.asarray(setup.entities, float)
        hidden, readout = self.first_weights(entities.shape[2], setup.n_cues)
        # A row for each episode and entity, or cue, since `take` finds rows faster than two indices do.
        self._drives = np.concatenate(entities @ hidden * self.scale[..., None, None])
        self._overlaps = np.concatenate(entities @ entities.mT)
        self._readout, self._n_cues = np.tile(readout, (len(entities), 1)), setup.n_cues
        self._kept, self._is_kept = np.empty_like(self._drives), np.zeros(len(self._drives), bool)

    def _hidden(self, rows: np.ndarray) -> np.ndarray:
        """h of some rows. It is slow, and `learn` asks for what `margin` just did, so it is kept."""
        if not self._is_kept.take(rows).all():
            self._kept[rows], self._is_kept[rows] = np.tanh(self._drives.take(rows, axis=0)), True
        return self._kept.take(rows, axis=0)

    def margin(self, first: np.ndarray, second: np.ndarray, cue: np.ndarray) -> np.ndarray:
        """(h(first) - h(second)) · v[cue]."""
        hidden = self._hidden(self._episode * self._n_items + (first, second))
        readout = self._readout.take(self._episode * self._n_cues + cue, axis=0)
        return np.vecdot(hidden[0] - hidden[1], readout)

    def learn(self, episodes: np.ndarray, winner: np.ndarray, loser: np.ndarray, cue: np.ndarray) -> None:
        """One step up the gradient of log q."""
        pair, cued = episodes * self._n_items + (winner, loser), episodes * self._n_cues + cue
        hidden, readout = self._hidden(pair), self._readout.take(cued, axis=0)
        difference = hidden[0] - hidden[1]
        step = (setting_in(episodes, self.rate) * expit(-np.vecdot(difference, readout)))[:, None]
        gradients = step * readout * (1 - hidden**2)
        gradients[1] *= -1  # the loser's score lowers the margin
        drives = self._drives.reshape(-1, self._n_items, self.units)
        changed = slice(None) if len(episodes) == len(drives) else episodes  # a slice spares two copies
        drives[changed] += self._overlaps.take(pair.T, axis=0).mT @ gradients.swapaxes(0, 1)
        self._readout[cued] = readout + step * difference
        self._is_kept.fill(False)

    def represent(self) -> dict[str, np.ndarray]:
        """`hidden`: h of each entity."""
        return {"hidden": np.tanh(self._drives).reshape(-1, self._n_items, self.units)}
