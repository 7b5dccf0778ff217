"""Human entorhinal cortex codes distance on an abstract graph: Garvert, Dolan & Behrens 2017, from MATLAB.

    python examples/garvert_distance_code.py [ROI3.mat] [--out DIR]

Without a file, the study's is fetched by `cogmap.datasets`.
"""

import argparse
from pathlib import Path

import numpy as np

import cogmap

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("file", nargs="?", help="subjects x runs x previous object x current object")
parser.add_argument("--out", type=Path, default=Path("results/garvert2017"))
arguments = parser.parse_args()

study = cogmap.datasets.fetch_garvert2017("roi3")
adaptation = cogmap.load(arguments.file) if arguments.file else study.adaptation

# The response to an object is weaker after a similar one, so it serves as a dissimilarity.
rdms = []
for matrix in adaptation.mean(axis=1):
    symmetric = (matrix + matrix.T) / 2
    np.fill_diagonal(symmetric, 0)
    rdms.append(cogmap.RDM(symmetric))

result = cogmap.distance_code(rdms, {"links": study.link_distance})
print(result)
cogmap.save(result, arguments.out / "distance_code.nc")
result.plot().figure.savefig(arguments.out / "distance_code.png", dpi=150)
