"""How large must the relational model's memory be before a distance code appears?

    python examples/memory_size.py

Sweeps the number of slots H with all else equal, which takes about 8 minutes of CPU time, and tests each
run in 100 unseen domains. It can be stopped and run again.
"""

import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import cogmap

OUT = Path("results/memory-size")
SLOTS = (25, 50, 100, 200, 500)


def models(*arguments: object) -> None:
    subprocess.run(
        [sys.executable, "-m", "models", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL
    )


def measure(folder: Path, seed: int) -> dict[str, float]:
    if not (folder / "trace.nc").exists():
        models("export", folder, "--seed", seed, "--out", folder / "trace.nc")
    trace = cogmap.load(folder / "trace.nc")
    row = {"accuracy": float(trace["reward"][:, -100:].mean())}
    for layer in ("state", "address"):
        rdms = [cogmap.compute_rdm(items, metric="euclidean") for items in trace[layer]]
        result = cogmap.distance_code(rdms, np.column_stack([trace["x"], trace["y"]]), n_bootstraps=0)
        row[f"{layer} r"] = result.table["estimate"].item()
    return row


slots = ",".join(map(str, SLOTS))
models("sweep", "grid-h500", "--set", f"slots={slots}", "--seeds", 3, "--epochs", 300, "--out", OUT)
runs = pd.read_csv(OUT / "sweep.csv").set_index(["slots", "seed"])["folder"]
table = pd.DataFrame([measure(Path(folder), seed) for (_, seed), folder in runs.items()], runs.index)
table.to_csv(OUT / "memory-size.csv")
print(table.groupby("slots").agg(["mean", "min", "max"]).round(3))

with cogmap.plot.theme():
    figure, axes = plt.subplots(1, 3, figsize=(8, 2.6), sharex=True)
    labels = {
        "accuracy": "Accuracy",
        "state r": "State: r with distance",
        "address r": "Address: r with distance",
    }
    for ax, (column, label) in zip(axes, labels.items(), strict=True):
        ax.plot(table[column].droplevel("seed"), "o", color=cogmap.plot.PALETTE[0], alpha=0.5)
        ax.plot(table[column].groupby("slots").mean(), color=cogmap.plot.PALETTE[0])
        ax.axhline(
            0.5 if column == "accuracy" else 0, color=cogmap.plot.NULL_COLOR, linestyle="--", linewidth=1
        )
        ax.set(xscale="log", xlabel="Memory slots H", ylabel=label)
        ax.set_xticks(SLOTS, SLOTS)
        ax.minorticks_off()
    figure.savefig(OUT / "memory-size.png")
