"""From NIfTI to decoding and a searchlight map, on one slice of Haxby et al. 2001.

    python examples/haxby_fmri.py [--out DIR]

The data is fetched by `cogmap.datasets`.
"""

import argparse
from pathlib import Path

from sklearn.linear_model import RidgeClassifier

import cogmap
from cogmap import fmri

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--out", type=Path, default=Path("results/haxby2001"))
out = parser.parse_args().out

study = cogmap.datasets.fetch_haxby2001()
volumes = fmri.image_patterns(
    study.bold, study.mask, labels=study.labels, runs=study.runs, detrend=True, standardize=True
)
face_or_house = volumes[volumes["condition"].isin(["face", "house"])]

sets = {"face_house": face_or_house, "eight": volumes[volumes["condition"] != "rest"]}
for name, patterns in sets.items():
    result = cogmap.decode(
        patterns, "condition", runs="run", estimator=RidgeClassifier(1000), n_permutations=199
    )
    row = result.table.iloc[0]
    print(f"{name}: accuracy {row['estimate']:.3f}, chance {row['chance']:.3f}, p = {row['p']:.3f}")
    cogmap.save(result, out / f"{name}.nc")

searchlight = fmri.searchlight_decode(face_or_house, radius=6, n_permutations=99)
print(searchlight)
cogmap.save(searchlight, out / "searchlight.nc")
searchlight.write(out / "searchlight.nii.gz")
searchlight.plot().figure.savefig(out / "searchlight.png", dpi=150)
