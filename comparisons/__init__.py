"""One module per study: run the zoo, analyse its traces, and set the results beside human data."""
