"""The relational memory model and its baselines on the 7-item order, beside Kumaran et al. (2012)."""
