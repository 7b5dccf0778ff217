"""Score a trace's transitive inferences."""

import numpy as np
import xarray as xr


def score_pairs(trace: xr.Dataset) -> xr.Dataset:
    """Each ordered pair's `correct`, `confidence`, inference `score` and symbolic `distance`."""
    ranks = trace["x"].to_numpy()
    first, second = np.nonzero(ranks[:, None] != ranks)
    pairs = {"item": xr.DataArray(first, dims="pair"), "other_item": xr.DataArray(second, dims="pair")}
    p_below = trace["p_below"].isel(pairs).reset_coords(drop=True).astype(np.float64)
    p_true = p_below.where(xr.DataArray(ranks[first] < ranks[second], dims="pair"), 1 - p_below)
    correct = (np.sign(p_true - 0.5) + 1) / 2  # a tie is right half the time
    confidence = np.maximum(p_true, 1 - p_true)
    return xr.Dataset(
        {"correct": correct, "confidence": confidence, "score": correct * np.floor(2.99 * confidence + 1)},
        {"distance": ("pair", np.abs(ranks[first] - ranks[second]))},
    )


def by_pair_set(scores: xr.Dataset) -> xr.Dataset:
    """Means over any two items (the author's code), and over non-adjacent ones (the paper's text)."""
    sets = {"any": scores, "non-adjacent": scores.isel(pair=scores["distance"] > 1)}
    return xr.concat([each.mean("pair").expand_dims(pairs=[name]) for name, each in sets.items()], "pairs")
