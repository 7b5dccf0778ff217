"""The relational memory model on the 4 x 4 hierarchy, beside Park, Miller & Boorman (2021)."""
