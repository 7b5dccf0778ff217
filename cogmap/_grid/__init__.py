"""Grid codes: from trials, from item pairs, from pattern similarity and from rate maps."""

from cogmap._grid._pairs import pair_grid_code

__all__ = ["pair_grid_code"]
