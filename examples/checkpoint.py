"""Finds a model on the Hugging Face hub or in a folder, and reads a ResNet."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub as hub
import numpy as np
import safetensors.numpy
from huggingface_hub import errors

CONFIG, WEIGHTS, PREPROCESSOR = "config.json", "model.safetensors", "preprocessor_config.json"
# The settings of config.json that change the network, at the values that resnet.py implements.
ARCHITECTURE = {
    "model_type": "resnet",
    "layer_type": "bottleneck",
    "hidden_act": "relu",
    "downsample_in_first_stage": False,
    "downsample_in_bottleneck": False,
}
HUB_PATIENCE_SECONDS = 10


class CheckpointError(Exception):
    """The model is missing, damaged or of another kind."""


class HubUnreachableError(CheckpointError):
    """The model is not cached, and the hub does not answer."""


@dataclass(frozen=True)
class Checkpoint:
    weights: dict[str, np.ndarray]
    depths: list[int]
    labels: dict[int, str]
    preprocessor: dict[str, Any]


def locate(
    model: str, files: Sequence[str] = (CONFIG, WEIGHTS), optional: Sequence[str] = (PREPROCESSOR,)
) -> Path:
    """The folder that `model` names, or that holds those files of the hub's model of that name."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        return folder
    try:
        cached = [hub.try_to_load_from_cache(model, name) for name in files]
        if not all(isinstance(path, str) for path in cached):
            cached = _download(model, files, optional)
        return Path(cached[0]).parents[files[0].count("/")]
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise CheckpointError(f"{model} is neither a folder nor a model on the hub") from error
    except errors.RemoteEntryNotFoundError as error:
        raise CheckpointError(f"{model} on the hub lacks {' or '.join(files)}") from error
    except Exception as error:  # The hub's client passes on whatever its HTTP library raises.
        raise HubUnreachableError(
            f"cannot reach huggingface.co for {model} ({type(error).__name__}), "
            "and there is no cached copy"
        ) from error


def _download(model: str, files: Sequence[str], optional: Sequence[str]) -> list[str]:
    # A download retries for half a minute when there is no network; this asks only once.
    hub.get_hf_file_metadata(hub.hf_hub_url(model, files[-1]), timeout=HUB_PATIENCE_SECONDS)
    for name in optional:
        with suppress(errors.RemoteEntryNotFoundError):
            hub.hf_hub_download(model, name)
    return [hub.hf_hub_download(model, name) for name in files]


def read(folder: Path) -> Checkpoint:
    if missing := [name for name in (CONFIG, WEIGHTS) if not (folder / name).is_file()]:
        raise CheckpointError(f"{folder} has no {' and no '.join(missing)}")
    config = _read_json(folder / CONFIG)
    for setting, value in ARCHITECTURE.items():
        if config.get(setting, value) != value:
            raise CheckpointError(
                f"{folder / CONFIG} has {setting} {config[setting]!r}; this example needs {value!r}"
            )
    try:
        weights = safetensors.numpy.load_file(folder / WEIGHTS)
    except (safetensors.SafetensorError, OSError, TypeError) as error:  # TypeError: bfloat16.
        raise CheckpointError(f"cannot read {folder / WEIGHTS}: {error}") from error
    return Checkpoint(
        weights,
        depths=config.get("depths", [3, 4, 6, 3]),
        labels={int(index): label for index, label in config.get("id2label", {}).items()},
        preprocessor=_read_json(folder / PREPROCESSOR) if (folder / PREPROCESSOR).exists() else {},
    )


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise CheckpointError(f"cannot read {path}: {error}") from error
