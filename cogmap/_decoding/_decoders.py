"""Decoders. Each is prepared on training data, and then predicts for many orders of the targets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.base import clone, is_classifier
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from cogmap._checks._arguments import as_number
from cogmap._checks._errors import InputError, InputTypeError
from cogmap._decoding._scores import first_largest

# Takes class codes (orders x train) or vectors (orders x train x dimensions). Yields the predictions for
# each of the test sets in turn, shaped likewise.
Predictor = Callable[[np.ndarray], Iterator[np.ndarray]]


@dataclass(frozen=True)
class ClosedFormRidge:
    """scikit-learn's Ridge and RidgeClassifier, after an optional StandardScaler.

    Predictions are linear in the targets, so one factorisation serves every permutation.
    """

    alpha: float | None  # None: the summed variance of the training units
    scale: bool
    fit_intercept: bool
    batched = True

    def prepare(self, train: np.ndarray, tests: list[np.ndarray]) -> Predictor:
        mean, variance = train.mean(axis=0), train.var(axis=0)
        constant = variance <= (len(train) * np.finfo(float).eps * mean) ** 2
        variance[constant] = 0
        centre = mean if self.scale or self.fit_intercept else 0.0
        spread = np.sqrt(np.where(constant, 1, variance)) if self.scale else 1.0
        train = (train - centre) / spread
        alpha = self.alpha or float(np.sum(variance / spread**2)) or 1.0
        tests = [(test - centre) / spread for test in tests]
        # A prediction is readout @ encoder @ targets. The dual form has no need of the encoder.
        encoder = None
        if train.shape[1] > len(train):
            products = np.hstack([train @ test.T for test in tests])
            readouts = np.split(_solve(train @ train.T, alpha, products).T, len(tests))
        else:
            readouts, encoder = tests, _solve(train.T @ train, alpha, train.T)

        def predict(targets: np.ndarray) -> Iterator[np.ndarray]:
            classes = targets.ndim == 2
            if classes:
                columns = (targets.T[:, None] == np.arange(targets.max() + 1)[:, None]).astype(np.float64)
            else:
                columns = targets.transpose(1, 2, 0)
            shape = columns.shape[1:]  # classes or dimensions x orders
            columns = columns.reshape(len(train), -1)
            means = columns.mean(axis=0)
            intercept = means * self.fit_intercept
            weights = columns - intercept if encoder is None else encoder @ (columns - intercept)
            if classes:
                intercept[means == 0] = -np.inf  # a class that was never seen is never predicted
            for readout in readouts:
                values = (readout @ weights + intercept).reshape(-1, *shape)
                yield first_largest(values).T.astype(np.intp) if classes else values.transpose(2, 0, 1)

        return predict


def _solve(gram: np.ndarray, alpha: float, right: np.ndarray) -> np.ndarray:
    gram.flat[:: len(gram) + 1] += alpha
    try:
        return linalg.cho_solve(linalg.cho_factor(gram, check_finite=False), right, check_finite=False)
    except linalg.LinAlgError:  # alpha is lost in round-off
        return linalg.lstsq(gram, right)[0]


@dataclass(frozen=True)
class Refitted:
    """Any scikit-learn estimator, fitted anew for each order of the targets."""

    estimator: Any
    classes: np.ndarray | None  # sorted labels, so that options such as class_weight can name them
    batched = False

    def prepare(self, train: np.ndarray, tests: list[np.ndarray]) -> Predictor:
        def predict(targets: np.ndarray) -> Iterator[np.ndarray]:
            (target,) = targets
            if self.classes is None:
                model = clone(self.estimator).fit(train, target[:, 0] if target.shape[1] == 1 else target)
                yield from (np.reshape(model.predict(test), (1, len(test), -1)) for test in tests)
            elif np.ptp(target) == 0:  # most classifiers refuse the single class that a permutation may leave
                yield from (np.full((1, len(test)), target[0]) for test in tests)
            else:
                model = clone(self.estimator).fit(train, self.classes[target])
                yield from (np.searchsorted(self.classes, model.predict(test))[None] for test in tests)

        return predict


Decoder = ClosedFormRidge | Refitted


def choose_decoder(
    estimator: Any, alpha: Any, scale: Any, fit_intercept: Any, classes: list[Any] | None, seed: int
) -> Decoder:
    for name, value in {"scale": scale, "fit_intercept": fit_intercept}.items():
        if not isinstance(value, bool | np.bool_):
            raise InputTypeError(f"{name} must be True or False; got {value!r}.")
    if estimator is None:
        strength = None if alpha is None else as_number(alpha, "alpha", above=0)
        return ClosedFormRidge(strength, bool(scale), bool(fit_intercept))
    if alpha is not None or not (scale and fit_intercept):
        raise InputError(
            "alpha, scale and fit_intercept set up the default ridge, but an estimator was given, which is "
            "used as it is. Set them on the estimator, or drop it."
        )
    if isinstance(estimator, type) or not all(
        hasattr(estimator, m) for m in ("fit", "predict", "get_params")
    ):
        raise InputTypeError(
            f"estimator must be a scikit-learn estimator, such as LogisticRegression(); got {estimator!r}."
        )
    if hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator) != (classes is not None):
        wanted = "a regressor, to predict vectors" if classes is None else "a classifier, to predict classes"
        raise InputTypeError(f"estimator must be {wanted}; got {estimator!r}.")
    return _as_closed_form(estimator) or Refitted(_seeded(estimator, seed), _estimator_labels(classes))


def _as_closed_form(estimator: Any) -> ClosedFormRidge | None:
    """The closed form of a plain ridge, alone or after a plain StandardScaler."""
    *before, last = [step for _, step in estimator.steps] if type(estimator) is Pipeline else [estimator]
    scaled = (
        len(before) == 1 and type(before[0]) is StandardScaler and before[0].with_mean and before[0].with_std
    )
    plain = (
        type(last) in (Ridge, RidgeClassifier)
        and last.solver in ("auto", "cholesky", "svd")
        and not last.positive
        and getattr(last, "class_weight", None) is None
        and isinstance(last.alpha, int | float | np.floating)
        and last.alpha > 0
    )
    if plain and (scaled or not before):
        return ClosedFormRidge(float(last.alpha), bool(scaled), bool(last.fit_intercept))
    return None


def _seeded(estimator: Any, seed: int) -> Any:
    unset = [
        k for k, v in estimator.get_params().items() if k.split("__")[-1] == "random_state" and v is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed % 2**32))


def _estimator_labels(classes: list[Any] | None) -> np.ndarray | None:
    """The labels themselves if scikit-learn takes them as classes, or else their codes."""
    if classes is None:
        return None
    native = {type(label) for label in classes} in ({str}, {int}, {bool})
    return np.array(classes) if native else np.arange(len(classes))
