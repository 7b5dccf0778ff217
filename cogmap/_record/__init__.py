"""Activations of any PyTorch module. This is the only part of cogmap that imports torch."""

from cogmap._record._recording import record

__all__ = ["record"]
