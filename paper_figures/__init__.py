"""Every figure of Hosoya (2024) and Chen et al. (2021), redrawn from our own results. One script each."""
