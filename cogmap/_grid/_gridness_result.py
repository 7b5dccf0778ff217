"""What the test of gridness returns: its plots and its methods text."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from cogmap._checks._arguments import (
    as_count,
)
from cogmap._checks._errors import InputError
from cogmap._grid._cell_measures import describe_modules
from cogmap._grid._gridness import autocorrelograms
from cogmap._grid._hexagons import MOST_STRETCH
from cogmap._inference._effects import draws_phrase
from cogmap._output._result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMULAS = {
    "min_max": "the lower of the correlations at 60 and 120 degrees less the highest at 30, 90 and 150",
    "mean": "the mean of the correlations at 60 and 120 degrees less the mean at 30, 90 and 150",
}


@dataclass(frozen=True, eq=False, repr=False)
class GridnessResult(Result):
    """The result of `gridness_test`.

    Attributes
    ----------
    rate_maps : ndarray, units x bins x bins
        In the order of the table's rows, as are the columns of `null`.
    null : ndarray, permutations x units
    threshold : float
        The 95th percentile of all units' null scores together.
    p_population : float
        Tests the mean gridness over units, and for a group across subjects.
    population : DataFrame
        That test, as one row.
    modules : DataFrame
        Groups of three or more units that pass the test and are alike in spacing and orientation, from the
        finest. It describes them, and tests nothing. Empty where there are none.
    """

    rate_maps: np.ndarray
    null: np.ndarray
    threshold: float
    p_population: float
    population: pd.DataFrame | None = None

    title: ClassVar[str] = "Gridness"

    @property
    def modules(self) -> pd.DataFrame:
        """A row for each module: its number of units, spacing, orientation and ellipticity."""
        return describe_modules(self._measured())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The units' gridness over the null distribution, with its 95th percentile.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        Axes
        """
        from cogmap.plot._grid import plot_gridness

        return plot_gridness(self.table, self.null, self.threshold, ax)

    def plot_map(self, ax: "Axes | None" = None, *, unit: int | None = None) -> "Axes":
        """One unit's rate map.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, on a new figure.
        unit : int, optional
            The unit's row in the table. By default, the one with the highest gridness.

        Returns
        -------
        Axes
        """
        from cogmap.plot._grid import plot_map

        unit, title = self._choose(unit)
        extent = self.settings["extent"]
        if self.table.index.nlevels > 1:
            extent = extent[self.table.index[unit][0]]
        return plot_map(self.rate_maps[unit], extent, title, ax)

    def plot_maps(self, ax: "Axes | None" = None) -> "Axes":
        """The rate maps of up to 48 units side by side, from the highest gridness.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        Axes
        """
        from cogmap.plot._grid import plot_maps

        return plot_maps(self.rate_maps, self.table["estimate"].to_numpy(), ax)

    def plot_modules(self, ax: "Axes | None" = None) -> "Axes":
        """Each unit's spacing against its orientation, in its module's colour.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        Axes
        """
        from cogmap.plot._grid import plot_modules

        return plot_modules(self._measured(), ax)

    def plot_autocorrelogram(self, ax: "Axes | None" = None, *, unit: int | None = None) -> "Axes":
        """One unit's autocorrelogram.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, on a new figure.
        unit : int, optional
            The unit's row in the table. By default, the one with the highest gridness.

        Returns
        -------
        Axes
        """
        from cogmap.plot._grid import plot_autocorrelogram

        unit, title = self._choose(unit)
        return plot_autocorrelogram(autocorrelograms(self.rate_maps[unit][None])[0], title, ax)

    def _method(self) -> str:
        settings = self.settings
        parts = [
            f"Rate maps of {len(self.table)} unit(s) had {' x '.join(map(str, settings['bins']))} bins, "
            f"smoothed with a Gaussian of SD {settings['smoothing']:g} bins."
        ]
        for key, which in ("n_lost", "with no position"), ("n_beyond_extent", "outside the arena"):
            if n := settings.get(key):
                parts.append(f"{n:,} samples {which} were left out.")
        parts.append(
            f"Gridness [@sargolini2006] compared a ring of each autocorrelogram with its rotations: "
            f"{_FORMULAS[settings['method']]}."
        )
        if settings.get("unstretch"):
            parts.append(
                f"Where the six nearest peaks formed a hexagon stretched by {MOST_STRETCH:g} or less, the "
                f"higher score with or without that stretch was taken, for the null maps too."
            )
        if moves := draws_phrase(settings, "activity along the path", within_runs=False):
            fields = " and as many random maps with the same sizes of fields" * ("p_fields" in self.table)
            parts.append(
                f"It had to exceed that of {moves}{fields} [@phipson2010]. The family-wise error over units "
                f"was controlled by the largest score."
            )
            if self.population is not None:  # older results have another interval
                parts.append("Each 95% interval holds the scores that either null would accept.")
            if self.table.index.nlevels > 1:
                parts.append(
                    f"The {len(self.table.index.unique(0))} subjects' mean scores were tested against each "
                    f"null's mean by a one-sided t test, which the draws had to confirm."
                )
        if "spacing" in self.table:
            parts.append(
                "Spacing, orientation and ellipticity were those of the six nearest peaks, and spatial "
                "information was in bits per spike [@skaggs1992]. Units that passed were grouped into "
                "modules of three or more by DBSCAN, with a radius of 0.1 in log spacing and in radians."
            )
        return " ".join(parts)

    def _measured(self) -> pd.DataFrame:
        if "spacing" not in self.table:
            raise InputError("This result was stored without its units' spacings. Run gridness_test again.")
        return self.table

    def _choose(self, unit: int | None) -> tuple[int, str]:
        scores = self.table["estimate"].to_numpy()
        unit = int(np.argmax(np.nan_to_num(scores, nan=-np.inf))) if unit is None else as_count(unit, "unit")
        if unit >= len(scores):
            raise InputError(f"unit={unit} does not exist. Choose one from 0 to {len(scores) - 1}.")
        is_group = self.table.index.nlevels > 1
        name = "Subject {}, unit {}".format(*self.table.index[unit]) if is_group else f"Unit {unit}"
        return unit, f"{name}, gridness {scores[unit]:.2f}"
