"""Which layers of ResNet-18 arrange 92 images as human inferior temporal cortex does?

    pip install huggingface_hub
    python examples/resnet_human_it.py [--out DIR]

Downloads timm/resnet18.a1_in1k (47 MB) and the data of Kriegeskorte et al. 2008. The network is written out
here under timm's parameter names, so neither timm nor torchvision is needed.
"""

import argparse
from collections import OrderedDict
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn

import cogmap


class Block(nn.Module):
    def __init__(self, n_in: int, n_out: int) -> None:
        super().__init__()
        stride = n_out // n_in
        self.conv1, self.bn1 = nn.Conv2d(n_in, n_out, 3, stride, 1, bias=False), nn.BatchNorm2d(n_out)
        self.conv2, self.bn2 = nn.Conv2d(n_out, n_out, 3, 1, 1, bias=False), nn.BatchNorm2d(n_out)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend([nn.Conv2d(n_in, n_out, 1, stride, bias=False), nn.BatchNorm2d(n_out)])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


def resnet18() -> nn.Module:
    layers = OrderedDict[str, nn.Module](
        conv1=nn.Conv2d(3, 64, 7, 2, 3, bias=False),
        bn1=nn.BatchNorm2d(64),
        act1=nn.ReLU(),
        maxpool=nn.MaxPool2d(3, 2, 1),
    )
    for stage, (n_in, n_out) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], start=1):
        layers[f"layer{stage}"] = nn.Sequential(Block(n_in, n_out), Block(n_out, n_out))
    layers.update(global_pool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), fc=nn.Linear(512, 1000))
    return nn.Sequential(layers)


def layer_rdms(model: nn.Module, images: torch.Tensor) -> dict[str, cogmap.RDM]:
    layers = cogmap.record(model, images, ["layer?", "global_pool", "fc"], batch_size=8, pool="flatten")
    return {str(name): cogmap.compute_rdm(values) for name, values in layers.items()}


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--out", type=Path, default=Path("results/resnet_human_it"))
out = parser.parse_args().out

study = cogmap.datasets.fetch_kriegeskorte92()
pixels = nn.functional.interpolate(torch.tensor(study.images).permute(0, 3, 1, 2) / 255, 224, mode="bicubic")
imagenet_mean, imagenet_sd = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
images = (pixels - imagenet_mean) / imagenet_sd

torch.manual_seed(0)
network = resnet18()
untrained = layer_rdms(network, images)["layer4"]
network.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
models = layer_rdms(network, images) | {"untrained layer4": untrained, "animacy": study.models["animacy"]}

result = cogmap.rsa(study.human_it, models)
print(result)
print("\nGeneralising to new subjects and new images:")
print(result.bootstrap.loc["both"].to_string(float_format="{:.3g}".format))
cogmap.save(result, out / "rsa.nc")
result.plot().figure.savefig(out / "rsa.png", dpi=150)
