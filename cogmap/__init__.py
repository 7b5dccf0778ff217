"""Calibrated analyses of network activations and fMRI data: RSA, grid codes, distance codes, decoding."""

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, so importing cogmap costs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
