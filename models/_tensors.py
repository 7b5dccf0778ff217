"""Between torch's tensors and the trainer's arrays."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch

from models._checkpoint import State


def to_arrays(tensors: Mapping[str, torch.Tensor], prefix: str) -> State:
    return {prefix + name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def from_arrays(tensors: Mapping[str, torch.Tensor], prefix: str, state: State) -> None:
    """Fill `tensors` in place."""
    for name, tensor in tensors.items():
        tensor.copy_(torch.tensor(state[prefix + name]))


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Sharp addressing makes many tiny numbers, which stall x86 processors."""
    with np.errstate(under="ignore"):
        was_flushing = np.float32(1e-30) * np.float32(1e-10) == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(bool(was_flushing))
