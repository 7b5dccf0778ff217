"""Decoding in every sphere of a block: naive Bayes for all at once, other decoders one sphere at a time."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cogmap._decoding._cross_validation import Folds, Plan, cross_validate
from cogmap._decoding._decoders import Decoder
from cogmap._decoding._scores import Classes, balanced_mean, first_largest
from cogmap.fmri._spheres import Block, Cost, SphereScores

_NEGLIGIBLE = 1e-6  # a relative change in a variance


@dataclass(frozen=True)
class NaiveBayes:
    """scikit-learn's GaussianNB. Its log-likelihoods add over voxels, so each voxel is fitted only once."""

    var_smoothing: float

    def scores(
        self, data: np.ndarray, block: Block, adder: sparse.csr_array, codes: np.ndarray, folds: Folds
    ) -> np.ndarray:
        """The balanced accuracy of each sphere. `data` is observations x voxels."""
        classes = np.arange(codes.max() + 1)
        hits, counts = np.zeros((len(block.members), len(classes))), np.zeros(len(classes))
        for train, test in folds:
            predicted = self._predict(data[train], codes[train], data[test], block, adder)
            member = codes[test, None] == classes
            hits += (predicted == codes[test]) @ member.astype(np.float64)
            counts += member.sum(axis=0)
        return balanced_mean(hits, counts)

    def _predict(
        self, train: np.ndarray, codes: np.ndarray, test: np.ndarray, block: Block, adder: sparse.csr_array
    ) -> np.ndarray:
        """Centres x test observations."""
        seen, codes, sizes = np.unique(codes, return_inverse=True, return_counts=True)
        averager = (codes == np.arange(len(seen))[:, None]) / sizes[:, None]
        # From the first observation, so that a constant voxel has a variance of exactly zero.
        train, test = train - train[0], test - train[0]
        means = averager @ train
        variances = averager @ (train - means[codes]) ** 2
        priors = sizes / len(train)
        total = priors @ (variances + (means - priors @ means) ** 2)
        # A constant voxel adds the same to every class.
        live = total > 0
        means, variances = means.T, np.where(live, variances, 1).T
        test = np.where(live, test, 0).T

        # GaussianNB adds a share of the sphere's largest variance to all. Mostly that changes nothing.
        smoothing = self.var_smoothing * np.r_[total, 0][block.members].max(axis=1)
        smallest = np.r_[np.where(live, variances.min(axis=1), np.inf), np.inf][block.members].min(axis=1)
        delicate = np.flatnonzero(smoothing >= _NEGLIGIBLE * smallest)
        by_voxel = _log_likelihoods(test, means, np.where(variances > 0, variances, 1))
        joint = (adder @ by_voxel.reshape(len(test), -1)).reshape(-1, *by_voxel.shape[1:])
        for centre in delicate.tolist():
            own = block.sphere(centre)
            smoothed = np.maximum(variances[own] + smoothing[centre], 1e-100)
            joint[centre] = _log_likelihoods(test[own], means[own], smoothed).sum(axis=0)
        joint += np.log(priors)[:, None]
        return seen[first_largest(joint)]


def _log_likelihoods(test: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Voxels x classes x observations, from voxels x observations and voxels x classes."""
    values = np.ascontiguousarray(test)[:, None] - np.ascontiguousarray(means)[:, :, None]
    values *= values
    values *= -0.5 / variances[:, :, None]
    values -= 0.5 * np.log(variances)[:, :, None]
    return values


@dataclass(frozen=True)
class SphereDecoding:
    decoder: NaiveBayes | Decoder
    classes: Classes
    plan: Plan
    orders: np.ndarray  # orders x observations, the true one first

    @property
    def cost(self) -> Cost:
        n_orders, n_observations = self.orders.shape
        if not isinstance(self.decoder, NaiveBayes):
            return Cost(3 * n_observations, 8 * n_orders, slow=True)
        n_tested = max(len(test) for _, test in self.plan.folds)
        likelihoods = n_tested * self.classes.n_strata
        return Cost(6 * n_observations + likelihoods, likelihoods + 5 * n_tested + 8 * n_orders, slow=False)

    def __call__(self, data: np.ndarray, block: Block) -> SphereScores:
        adder = block.adder()
        varying = adder @ (np.ptp(data, axis=0) > 0) > 0
        scores = np.full((len(self.orders), len(varying)), np.nan)
        if isinstance(self.decoder, NaiveBayes):
            for i, codes in enumerate(self.classes.values[self.orders]):
                folds = self.plan.resplit(codes) if i and self.plan.resplit else self.plan.folds
                scores[i, varying] = self.decoder.scores(data, block, adder, codes, folds)[varying]
        else:
            for centre in np.flatnonzero(varying).tolist():
                sphere = data[:, block.sphere(centre)][:, None]
                found = cross_validate(
                    sphere, self.classes, self.plan, self.orders, self.decoder, False, _ignore
                )
                scores[:, centre] = found.values[:, 0, 0]
        chance = self.classes.chance(np.concatenate([test for _, test in self.plan.folds]))
        units = np.ones_like(scores[:1])
        return SphereScores(scores[:1], chance * units, scores[:, None] - chance, units)


@dataclass(frozen=True)
class TwoTests:
    """Only the second has the orders that subjects have in common, and the first borrows their scores."""

    first: SphereDecoding
    second: SphereDecoding

    def __call__(self, data: np.ndarray, block: Block) -> SphereScores:
        """`data` is tests x observations x voxels."""
        first, second = self.first(data[0], block), self.second(data[1], block)
        tested = np.concatenate([first.tested, second.tested[len(first.tested) :]])
        return first._replace(tested=tested).followed_by(second)


def _ignore(_: float) -> None:
    """Progress is counted in blocks."""
