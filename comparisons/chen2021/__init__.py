"""The experiments of Chen, Lu, Beukers, Baldassano & Norman (2021), beside the paper's claims."""
