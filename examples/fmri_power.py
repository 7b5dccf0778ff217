"""How many subjects would it take to see a model's distance code, or a grid code? All BOLD is simulated.

    python -m models export grid-h500 --out trace.nc
    python examples/fmri_power.py trace.nc [--out DIR] [--simulated N]

Each simulated subject has one test domain of the trace, and a trial order and voxels of its own.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import cogmap
from cogmap import fmri, simulate

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("trace", help="a trace of a 2-D relational model")
parser.add_argument("--out", type=Path, default=Path("results/fmri_power"))
parser.add_argument("--simulated", type=int, default=100, help="subjects to simulate for each curve")
arguments = parser.parse_args()

SIGNALS = (0.1, 0.15, 0.2)  # percent signal change, against noise of 1% in each volume
trace = cogmap.load(arguments.trace)
positions = pd.DataFrame({"x": trace["x"], "y": trace["y"]}, index=trace["item"].values)


def distance_subject(seed: int, signal: float) -> cogmap.Result:
    """Four runs that show each item three times."""
    trials = fmri.schedule_trials(pd.DataFrame({"item": positions.index.repeat(3)}), seed=seed)
    states = trace["state"][seed % trace.sizes["domain"]]
    scan = fmri.virtual_scan(states, trials, item="item", signal=signal, seed=seed)
    patterns = fmri.glm_patterns(scan.bold, scan.events, scan.mask, condition="item", noise_model="ols")
    rdm = cogmap.compute_rdm(patterns, "item", metric="crossnobis", runs="run")
    return cogmap.distance_code(rdm, positions, n_permutations=0, n_bootstraps=0)


def grid_subject(seed: int, signal: float) -> cogmap.Result:
    """Four runs of 60 directions. Units have phases of their own, scattered around the subject's."""
    trials = fmri.schedule_trials(pd.DataFrame({"angle": np.arange(60) * 6.0}), seed=seed)
    units = simulate.direction_population(trials["angle"], 200, amplitude=0.1, seed=seed)
    units += simulate.direction_population(trials["angle"], 200, coherent=False, seed=seed + 10**6)
    scan = fmri.virtual_scan(units, trials, signal=signal, seed=seed)
    return fmri.bold_grid_code(scan.bold, scan.events, scan.mask, symmetries=6, n_permutations=0)


for name, subject in {"distance_code": distance_subject, "grid_code": grid_subject}.items():
    result = fmri.power_curve(
        lambda seed, subject=subject: {f"signal {signal}%": subject(seed, signal) for signal in SIGNALS},
        n_simulated=arguments.simulated,
    )
    print(name, result)
    cogmap.save(result, arguments.out / f"{name}.nc")
    ax = result.plot()
    ax.set_title(name.replace("_", " ").capitalize())
    ax.figure.savefig(arguments.out / f"{name}.png", dpi=150)
