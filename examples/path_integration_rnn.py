"""Train a small recurrent network to integrate its path, then ask whether it holds a map and a grid code.

    python examples/path_integration_rnn.py [--out DIR] [--seed N] [--updates N]

The network is told where a walk starts, and then only its velocity. It has to report its position.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn

import cogmap
from cogmap import simulate

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--out", type=Path, default=Path("results/path_integration"))
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--updates", type=int, default=1500)
arguments = parser.parse_args()
torch.manual_seed(arguments.seed)
torch.set_num_threads(1)

N_UNITS, N_STEPS, SPEED = 48, 20, 0.05


def walks(n_walks, seed):
    """Consecutive pieces of one long walk in a unit box: starts, velocities and positions."""
    path = torch.tensor(
        simulate.random_walk(n_walks * N_STEPS + 1, speed=SPEED, turn=30, seed=seed)[0]
    ).float()
    velocities = path.diff(dim=0).reshape(n_walks, N_STEPS, 2) / SPEED
    return path[:-1:N_STEPS], velocities, path[1:].reshape(n_walks, N_STEPS, 2)


class PathIntegrator(nn.Module):
    def __init__(self):
        super().__init__()
        self.start = nn.Linear(2, N_UNITS)
        self.rnn = nn.RNN(2, N_UNITS, nonlinearity="relu", batch_first=True)
        self.readout = nn.Linear(N_UNITS, 2)

    def forward(self, start, velocities):
        states, _ = self.rnn(velocities, self.start(start)[None])
        return self.readout(states)


network = PathIntegrator()
optimizer = torch.optim.Adam(network.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=arguments.updates)
starts, velocities, positions = walks(10_000, seed=0)
for update in range(1, arguments.updates + 1):
    batch = torch.randint(len(starts), (64,))
    loss = nn.functional.mse_loss(network(starts[batch], velocities[batch]), positions[batch])
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(network.parameters(), 1.0)
    optimizer.step()
    schedule.step()
    if update % 500 == 0:
        print(f"Update {update}/{arguments.updates}: loss {loss.item():.5f}")

# Record the states on a walk that the network has not seen: walks x steps x units.
starts, velocities, positions = (values.numpy() for values in walks(200, seed=1))
recorded = cogmap.record(network, (starts, velocities), ["rnn", "output"])
error = np.linalg.norm(recorded["output"].values - positions, axis=-1).mean()
print(f"Mean error on new walks: {error:.3f} of the box's side\n")

states, path = recorded["rnn"].values.reshape(-1, N_UNITS), positions.reshape(-1, 2)
states = states[:, states.std(axis=0) > 0]  # a ReLU unit may never fire
heading = np.degrees(np.arctan2(velocities[..., 1], velocities[..., 0])).ravel()
runs = np.arange(len(states)) * 4 // len(states)

# Is there a map? Read where each walk ends from the state at each of its steps.
decoding = cogmap.decode_over_time(recorded["rnn"], positions[:, -1], metric="euclidean", n_permutations=199)
# Is it a grid? Ask of the rate maps, beside simulated grid cells on the same path, and of the mean signal.
maps = cogmap.gridness_test(path, states, bins=20, smoothing=1.0, n_permutations=199)
grid_cells = simulate.grid_population(path, 8, spacing=0.4, noise=0.5)
control = cogmap.gridness_test(path, grid_cells, bins=20, smoothing=1.0, n_permutations=199)
modulation = cogmap.grid_code(states, heading, runs=runs, covariates=path, n_permutations=199)

first, last = decoding.table["estimate"].iloc[[0, -1]]
print(f"Rank score of the walk's end point: {first:.2f} from the first step, {last:.2f} from the last")
for name, result in {"network units": maps, "simulated grid cells": control}.items():
    table = result.table
    passing = (table["p_corrected"] <= 0.05).sum()
    print(f"{passing} of {len(table)} {name} pass the gridness test (best: {table['estimate'].max():.2f})")
print(modulation.table[["estimate", "ci_low", "ci_high", "p"]].round(4))
specific = modulation.table.loc[6, "p"] <= 0.05 and (modulation.contrasts["p"] <= 0.05).all()
print(f"Six-fold modulation {'exceeds' if specific else 'does not exceed'} both zero and every control")

with cogmap.plot.theme():
    figure, axes = plt.subplots(2, 2, figsize=(8, 6))
    decoding.plot(axes[0, 0]).set_title("Where the walk will end")
    modulation.plot(axes[0, 1]).set_title("Mean signal by heading")
    maps.plot(axes[1, 0]).set_title("Gridness of the network's units")
    maps.plot_map(axes[1, 1])
    cogmap.save(modulation, arguments.out / "grid_code.nc")
    figure.savefig(arguments.out / "path_integration.png")
