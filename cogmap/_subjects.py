"""Split observations by subject, draw their null orders, and pool the subjects' estimates."""

from typing import Any

import numpy as np

from cogmap._checks import as_labels, factorize
from cogmap._inference import across_subjects, null_orders, permutation_p


def rows_by_subject(subjects: Any, n_observations: int, X: Any) -> dict[Any, np.ndarray]:
    """Each subject's rows, in order of first appearance. Without labels, all belong to subject 0."""
    if subjects is None:
        return {0: np.arange(n_observations)}
    codes, names = factorize(as_labels(subjects, "subjects", n_observations, X))
    return {name: np.flatnonzero(codes == code) for code, name in enumerate(names)}


def of_subject(name: Any, n_subjects: int) -> str:
    """Words that place a fault in an error message."""
    return f" of subject {name!r}" if n_subjects > 1 else ""


class SharedOrders:
    """Null orders, the same for all subjects whose runs are laid out alike.

    Subjects who saw the same stimuli can share their noise. Only a common order keeps that in the null.
    """

    def __init__(self, permutation: str, n_permutations: int, rng: np.random.Generator) -> None:
        self.permutation = permutation
        self.n_permutations = n_permutations
        self._rng = rng
        self._seeds: dict[bytes, int] = {}
        self._latest: tuple[bytes, np.ndarray] | None = None

    def draw(self, run_codes: np.ndarray) -> np.ndarray:
        """Permutations x observations. Never write to it."""
        layout = run_codes.tobytes()
        if self._latest is None or self._latest[0] != layout:
            rng = np.random.default_rng(self._seeds.setdefault(layout, int(self._rng.integers(2**63))))
            self._latest = layout, null_orders(run_codes, self.permutation, self.n_permutations, rng)
        return self._latest[1]


def group_columns(
    estimates: np.ndarray, null: np.ndarray, null_means: np.ndarray | float
) -> dict[str, np.ndarray]:
    """Table columns for two subjects or more.

    `estimates` is subjects x terms, and `null` is the group's mean under each permutation, draws x terms.

    Subjects who saw the same stimuli can share one accidental pattern, which a t test takes for an effect.
    So `p` is no smaller than `p_fixed`, unless no permutation reaches the group's mean.
    """
    test = across_subjects(estimates, null_means)
    p_fixed = permutation_p(test.estimate, null)
    is_confirmed = p_fixed == 1 / (len(null) + 1)
    return {
        "estimate": test.estimate,
        "ci_low": test.ci_low,
        "ci_high": test.ci_high,
        "p": np.where(is_confirmed, test.p, np.fmax(test.p, p_fixed)),
        "n": np.full(test.p.shape, len(estimates)),
        "t": test.t,
        "p_subjects": test.p,
        "p_fixed": p_fixed,
    }
