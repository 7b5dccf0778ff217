"""The same analyses on fMRI data."""

from cogmap.fmri._patterns import image_patterns, to_image

__all__ = ["image_patterns", "to_image"]
