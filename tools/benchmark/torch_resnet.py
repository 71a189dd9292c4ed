"""transformers' ResNet, which is the reference, PyTorch's entry, and what the peers import."""

import copy
import functools
from pathlib import Path

import safetensors.torch
import torch
from transformers import ResNetConfig, ResNetForImageClassification

from examples import checkpoint


class Logits(torch.nn.Module):
    """Tensor in, tensor out, as the exporters need."""

    def __init__(self, classifier: ResNetForImageClassification) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.classifier(images).logits


def load_resnet(folder: Path) -> torch.nn.Module:
    """A new copy in float32 on the CPU, whatever precision the folder stores."""
    return copy.deepcopy(_read(folder))


@functools.cache
def _read(folder: Path) -> torch.nn.Module:
    classifier = ResNetForImageClassification(ResNetConfig.from_pretrained(folder)).float()
    classifier.load_state_dict(safetensors.torch.load_file(folder / checkpoint.WEIGHTS))
    return Logits(classifier).eval().requires_grad_(False)
