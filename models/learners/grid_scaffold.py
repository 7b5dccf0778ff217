"""`value`, whose estimates are read out through fixed grid cells. It is built to have a grid code.

    position[item] = its values on the two cues, each standardised over the items
    g[item, unit]  = mean over three waves of cos(k[wave] · (position[item] - peak[unit]))

The wave vectors k are 60 degrees apart and 4π / (√3 spacing) long, as in Solstad et al. (2006).
"""

import numpy as np

from cogmap import NotApplicable, Setup
from models._playing.settings import Numbers, as_setting
from models.learners._shared import count
from models.learners.value import Value


class GridScaffold(Value):
    """A positive control. It chooses exactly as `value` does, and its layer is one module of grid cells.

    Parameters
    ----------
    seed : int
        Draws the module's orientation and each cell's offset.
    rate : float or array of shape (episodes,)
        As for `value`.
    spacing : float
        The distance between a cell's peaks, in SDs of the values. The default is 2.5 ranks of a 4 x 4 grid.
    units : int
        The number of cells.

    Notes
    -----
    Values keep spreading as learning goes on. Were they not standardised, the spacing in ranks would shrink
    with time and with the rate, until the items sampled the waves too coarsely to show them.
    """

    name = "grid-scaffold"
    description = "The value learner, read out through fixed grid cells: a positive control"

    def __init__(
        self, seed: int = 0, *, rate: Numbers = 1.6, spacing: float = 5**0.5, units: int = 50
    ) -> None:
        super().__init__(seed, rate=rate)
        spacing = float(as_setting("spacing", spacing, 0.01, per_episode=False))
        units = count("units", units, 1, 10_000)
        rng = np.random.default_rng(self.seed)
        self.orientation = rng.uniform(0, 60)  # degrees from a peak to its neighbour
        self._waves = 4 * np.pi / (3**0.5 * spacing) * _directions(self.orientation, 30, 90, 150)
        self.peaks = spacing * rng.random((units, 2)) @ _directions(self.orientation, 0, 60)

    def reset(self, setup: Setup, rng: np.random.Generator) -> None:
        """Begin new episodes."""
        if setup.n_cues > 2:
            raise NotApplicable(f"its grid cells cover 2 cues, and this task has {setup.n_cues}.")
        super().reset(setup, rng)

    def positions(self) -> np.ndarray:
        """B x N x 2. With one cue, the items lie on a line through the plane."""
        centred = self.values - self.values.mean(axis=1, keepdims=True)
        standard = centred / centred.std(axis=1, keepdims=True).clip(min=1e-12)
        return np.pad(standard, [(0, 0), (0, 0), (0, 2 - standard.shape[2])])

    def cells(self, positions: np.ndarray) -> np.ndarray:
        """The activity at some positions: ... x 2 gives ... x units."""
        # cos(a - b) is the real part of exp(ia) / exp(ib), which needs no cosine for each position and cell.
        at_positions, at_peaks = (np.exp(1j * (each @ self._waves.T)) for each in (positions, self.peaks))
        return np.einsum("...w,uw->...u", at_positions, 1 / at_peaks).real / len(self._waves)

    def represent(self) -> dict[str, np.ndarray]:
        """`grid`: each cell's activity at each item's position."""
        return {"grid": self.cells(self.positions())}


def _directions(orientation: float, *degrees: float) -> np.ndarray:
    angles = np.radians(np.add(orientation, degrees))
    return np.column_stack([np.cos(angles), np.sin(angles)])
