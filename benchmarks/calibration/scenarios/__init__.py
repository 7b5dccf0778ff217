"""One module of simulated studies per area."""
