"""Does a language model build the 2-D map that its prompt describes?

    pip install transformers
    python examples/language_model_map.py [--out DIR]

Downloads distilbert/distilgpt2 (350 MB). Each prompt puts 16 objects on a 4 x 4 grid at random, and states
the 24 relations between neighbours in random order. Prompts play the part of subjects, so the result
describes this one model.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.distance import pdist
from transformers import AutoModel, AutoTokenizer

import cogmap

NAME, N_PROMPTS = "distilbert/distilgpt2", 30
WORDS = "bank barn bridge castle church farm forest garden hotel lake market mill park school tower well"
OBJECTS = WORDS.split()
PLACES = np.indices((4, 4)).reshape(2, -1).T
NEIGHBOURS = np.transpose(np.triu_indices(16, 1))[pdist(PLACES) == 1]
DIRECTIONS = {(1, 0): "east", (-1, 0): "west", (0, 1): "north", (0, -1): "south"}


def prompt(words: np.ndarray, rng: np.random.Generator) -> str:
    """The description of a map with `words[i]` at `PLACES[i]`, then all 16 words, a token each."""
    facts = [
        f"The {words[a]} is {DIRECTIONS[tuple(PLACES[a] - PLACES[b])]} of the {words[b]}."
        for a, b in rng.permuted(rng.permutation(NEIGHBOURS), axis=1)
    ]
    return " ".join([*facts, "You are at the", *words])


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--out", type=Path, default=Path("results/language_model_map"))
out = parser.parse_args().out

rng = np.random.default_rng(0)
layouts = np.array([rng.permutation(16) for _ in range(N_PROMPTS)])  # the object at each place
texts = [prompt(np.array(OBJECTS)[layout], rng) for layout in layouts]
tokens = AutoTokenizer.from_pretrained(NAME)(texts, return_tensors="pt")["input_ids"]

# Each of the last 16 words must end the sentence as if it stood alone. So they share one position and
# cannot see each other, and one pass does the work of 16.
steps = torch.arange(tokens.shape[1])
positions = steps.clamp(max=len(steps) - 16)
visible = (positions[None] < positions[:, None]) | (steps[None] == steps[:, None])
inputs = {
    "input_ids": tokens,
    "position_ids": positions.expand_as(tokens),
    "attention_mask": torch.where(visible, 0.0, -torch.inf).expand(N_PROMPTS, 1, -1, -1),
    "use_cache": False,
}
layers = cogmap.record(
    AutoModel.from_pretrained(NAME), inputs, "h.?", batch_size=5, pool=lambda t: t[:, -16:]
)

rdms = {}
for name, layer in layers.items():
    states = layer.values  # prompts x places x units
    word_means = np.array([states[layouts == word].mean(axis=0) for word in range(16)])
    rdms[name] = [cogmap.compute_rdm(patterns) for patterns in states - word_means[layouts]]

# Neighbours share a sentence, and central places are mentioned more often. Both can pass for distance.
mentions = np.bincount(NEIGHBOURS.ravel())[:, None]
text_alone = {
    "not in one sentence": cogmap.RDM(pdist(PLACES) > 1),
    "difference in mentions": cogmap.RDM(pdist(mentions)),
    "sum of mentions": cogmap.RDM(pdist(mentions, lambda a, b: (a + b).item())),
}
distance = cogmap.compute_rdm(PLACES, metric="euclidean")
plain = cogmap.rsa_series(rdms, {"distance": distance} | text_alone, method="pearson")
partial = cogmap.rsa_series(rdms, {"distance": distance}, controls=text_alone, method="pearson")

for title, name, result in [
    ("Each model alone", "plain", plain),
    ("Distance beyond the text", "partial", partial),
]:
    columns = ["estimate", "ci_low", "ci_high", "p_subjects", "p", "p_corrected"]
    print(f"\n{title}:\n{result.table[columns].to_string(float_format='{:.3g}'.format)}")
    cogmap.save(result, out / f"{name}.nc")
    result.plot().figure.savefig(out / f"{name}.png", dpi=150)
