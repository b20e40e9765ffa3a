"""What a viewer would notice, as the first stages of an ImageNet ResNet-18 see it. For training only."""

from __future__ import annotations

from pathlib import Path

import safetensors
import safetensors.torch
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from torch import Tensor

from framerate.core.errors import ModelError
from framerate.engine.colour import mix, yuv_to_rgb
from framerate.models.sampling import constant

HUB_MODEL = "timm/resnet18.tv_in1k"
STAGES = ("layer1.0", "layer2.0", "layer3.0")  # each stage's first block: the second would double the cost
MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def downloaded() -> Path:
    try:
        return Path(hf_hub_download(HUB_MODEL, "model.safetensors"))
    except OSError as error:
        raise ModelError(f"cannot download {HUB_MODEL}; give its model.safetensors as --perceptual") from error


class Perception:
    def __init__(self, path: Path, device: torch.device, precision: torch.dtype) -> None:
        names = {"conv1": "bn1"} | {f"{stage}.conv{n}": f"{stage}.bn{n}" for stage in STAGES for n in (1, 2)}
        names |= {f"{stage}.downsample.0": f"{stage}.downsample.1" for stage in STAGES[1:]}
        self.precision, self.layers = precision, {}
        try:
            stored = {name: value.float() for name, value in safetensors.torch.load_file(path).items()}
            for conv, norm in names.items():
                gain = stored[f"{norm}.weight"] * (stored[f"{norm}.running_var"] + 1e-5).rsqrt()
                weight = stored[f"{conv}.weight"] * gain.view(-1, 1, 1, 1)
                bias = stored[f"{norm}.bias"] - stored[f"{norm}.running_mean"] * gain
                self.layers[conv] = (
                    weight.to(device, precision, memory_format=torch.channels_last),
                    bias.to(device, precision),
                )
        except (OSError, KeyError, safetensors.SafetensorError) as error:
            raise ModelError(f"{path}: not the weights of a ResNet-18") from error

    def _conv(self, name: str, x: Tensor, stride: int = 1) -> Tensor:
        weight, bias = self.layers[name]
        return F.conv2d(x, weight, bias, stride, weight.shape[-1] // 2)

    def features(self, yuv: Tensor, stages: int = len(STAGES)) -> list[Tensor]:
        """Of unit length, after the stem and each stage."""
        rgb = mix(yuv_to_rgb(1), yuv - constant((0, 0.5, 0.5), yuv.device).view(3, 1, 1)).roll(1, 1)
        mean, spread = (constant(values, yuv.device).view(3, 1, 1) for values in (MEAN, SPREAD))
        x = ((rgb - mean) / spread).to(self.precision, memory_format=torch.channels_last)
        found = [x := F.max_pool2d(self._conv("conv1", x, 2), 3, 2, 1).relu_()]
        for stage in STAGES[:stages]:
            stride = 1 if stage == STAGES[0] else 2
            residual = self._conv(f"{stage}.conv2", self._conv(f"{stage}.conv1", x, stride).relu_())
            found.append(x := (residual + (x if stride == 1 else self._conv(f"{stage}.downsample.0", x, 2))).relu_())
        return [x * (x.square().sum(1, keepdim=True) + 1e-4).rsqrt() for x in map(Tensor.float, found)]


def distance(made: list[Tensor], truth: list[Tensor]) -> Tensor:
    """Nx1, on the cells of the deepest stage."""
    maps = [(a - b).square().sum(1, keepdim=True) for a, b in zip(made, truth, strict=True)]
    return torch.stack([F.avg_pool2d(each, each.shape[-1] // maps[-1].shape[-1]) for each in maps]).sum(0)


def strangeness(made: Tensor, sources: Tensor) -> Tensor:
    """Nx1: how unlike anything in either source each patch is, as fog, shreds and double edges are."""
    known = torch.cat(sources.flatten(2).chunk(2), 2)
    nearest = 2 - 2 * (made[..., 1:-1, 1:-1].flatten(2).mT @ known).amax(2)
    return F.pad(nearest.view(len(made), 1, made.shape[2] - 2, -1), (1, 1, 1, 1))
