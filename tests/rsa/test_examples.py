"""The examples that download a model. Select them with `-m slow`."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import cogmap

pytestmark = pytest.mark.slow
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_example(monkeypatch, tmp_path):
    def run(name):
        monkeypatch.setattr(sys, "argv", [name, "--out", str(tmp_path)])
        return runpy.run_path(str(EXAMPLES / name))

    return run


def test_resnet_against_human_it(run_example, real_data, tmp_path):
    real_data("kriegeskorte92")
    transformers = pytest.importorskip("transformers")
    example = run_example("resnet_human_it.py")

    # The example's own network must compute what an independent ResNet-18 does with the same weights.
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    peer = transformers.ResNetForImageClassification(config).eval()
    weights = example["network"].state_dict()

    def shortcuts_last(names):
        return sorted(names, key=lambda name: "shortcut" in name or "downsample" in name)

    pairs = zip(shortcuts_last(peer.state_dict()), shortcuts_last(weights), strict=True)
    peer.load_state_dict({theirs: weights[ours] for theirs, ours in pairs})
    images = example["images"][:2]
    assert_allclose(
        cogmap.record(example["network"], images, "fc")["fc"], peer(images).logits.detach(), atol=1e-4
    )

    result = cogmap.load(tmp_path / "rsa.nc")
    assert_allclose(result.table.loc[["layer3", "untrained layer4"], "estimate"], [0.18, 0.07], atol=0.01)
    assert (tmp_path / "rsa.png").exists()


def test_language_model_map(run_example, tmp_path):
    transformers = pytest.importorskip("transformers")
    example = run_example("language_model_map.py")

    # A probe word in the shared pass must get the state that it gets at the end of a prompt of its own.
    tokens = example["tokens"][0]
    tokenizer = transformers.AutoTokenizer.from_pretrained(example["NAME"])
    assert (
        tokenizer.decode(tokens[-16:]).split() == np.array(example["OBJECTS"])[example["layouts"][0]].tolist()
    )
    alone = torch.cat([tokens[:-16], tokens[-5:-4]])[None]
    states = transformers.AutoModel.from_pretrained(example["NAME"])(
        alone, output_hidden_states=True
    ).hidden_states
    assert_allclose(example["layers"]["h.2"][0, -5], states[3][0, -1].detach(), atol=1e-3)

    plain, partial = (cogmap.load(tmp_path / f"{name}.nc").table["estimate"] for name in ("plain", "partial"))
    assert_allclose([plain["h.2", "distance"], partial["h.2", "distance"]], [0.12, 0.02], atol=0.01)
