"""Adam, and SOAP (Vyas et al. 2024): Adam in the eigenbases of the gradient's two Gram matrices."""

from collections.abc import Mapping

import torch
from torch import Tensor

_BETA1, _EPSILON = 0.9, 1e-8
_REFRESH_EVERY = 10


class Optimizer:
    """All that it remembers is in `state`, flat and named, as a checkpoint needs it."""

    def __init__(self, parameters: Mapping[str, Tensor], beta2: float, *, soap: bool) -> None:
        self._parameters, self._beta2 = parameters, beta2
        self._slots: dict[str, dict[str, Tensor]] = {}
        for name, value in parameters.items():
            slots = self._slots[name] = {"mean": torch.zeros_like(value), "square": torch.zeros_like(value)}
            if soap and value.ndim == 2:
                for side, size in zip(("rows", "columns"), value.shape, strict=True):
                    slots[f"{side}_gram"], slots[side] = (
                        value.new_zeros(size, size),
                        value.new_zeros(size, size),
                    )
        self.state = {f"{name}.{key}": v for name, slots in self._slots.items() for key, v in slots.items()}

    @torch.no_grad()
    def step(self, update: int, learning_rate: float, clip_norm: float) -> None:
        """Take update number `update`, from 0. A `clip_norm` of 0 clips nothing."""
        gradients = [value.grad for value in self._parameters.values() if value.grad is not None]
        norm = float(torch.cat([gradient.ravel() for gradient in gradients]).norm())
        size = learning_rate * (1 - self._beta2 ** (update + 1)) ** 0.5 / (1 - _BETA1 ** (update + 1))
        for value, gradient, slots in zip(
            self._parameters.values(), gradients, self._slots.values(), strict=True
        ):
            if not norm < float("inf"):
                value.fill_(float("nan"))  # for the trainer to report; the eigensolver would only crash
                continue
            if 0 < clip_norm < norm:
                gradient.mul_(clip_norm / norm)
            slots["mean"].lerp_(gradient, 1 - _BETA1)
            if "rows" in slots:
                self._track_bases(slots, gradient, update)
                rows, columns = slots["rows"], slots["columns"]
                rotated = self._adam(
                    rows.T @ slots["mean"] @ columns, rows.T @ gradient @ columns, slots["square"]
                )
                value.addmm_(rows @ rotated, columns.T, alpha=-size)
            else:
                value.sub_(self._adam(slots["mean"], gradient, slots["square"]), alpha=size)

    def _adam(self, mean: Tensor, gradient: Tensor, square: Tensor) -> Tensor:
        square.lerp_(gradient * gradient, 1 - self._beta2)
        return mean / square.sqrt().add_(_EPSILON)

    def _track_bases(self, slots: dict[str, Tensor], gradient: Tensor, update: int) -> None:
        for axis, (side, matrix) in enumerate((("rows", gradient), ("columns", gradient.T))):
            gram, basis = slots[f"{side}_gram"], slots[side]
            gram.addmm_(matrix, matrix.T, beta=self._beta2, alpha=1 - self._beta2)
            if update == 0:
                basis.copy_(torch.linalg.eigh(gram.double()).eigenvectors.flip(1))
            elif update % _REFRESH_EVERY == 0:
                # One power iteration moves each direction a little, so its running square stays its own.
                stretched = gram @ basis
                order = (basis * stretched).sum(0).argsort(descending=True)
                basis.copy_(torch.linalg.qr(stretched[:, order]).Q)
                slots["square"].copy_(slots["square"].index_select(axis, order))
