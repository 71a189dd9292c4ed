"""Turns an image file into a network's input, as the model's own image processor does."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

# "Coffee cup" by Rachel Michetti, CC0, from scikit-image's sample data.
PHOTOGRAPH = Path(__file__).with_name("espresso.jpg")

# The preprocessor_config.json of microsoft/resnet-50, for a folder that has none.
DEFAULTS = {
    "size": 224,
    "crop_pct": 0.875,
    "resample": Image.Resampling.BICUBIC,
    "image_mean": (0.485, 0.456, 0.406),
    "image_std": (0.229, 0.224, 0.225),
}
UNCROPPED_FROM = 384  # At this size and above, the processor squeezes the whole image instead.
MAX_ASPECT_RATIO = 64


class ImageError(Exception):
    """The file is missing, or is not a readable image."""


def open_rgb(path: Path) -> Image.Image:
    """The image upright, in 8-bit RGB, however it was stored."""
    try:
        with Image.open(path) as stored:
            return _to_rgb(ImageOps.exif_transpose(stored))
    except UnidentifiedImageError as error:
        raise ImageError(f"{path} is not an image") from error
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ImageError(f"cannot read {path}: {reason}") from error


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to 255, not scale them.
        levels = np.nan_to_num(np.asarray(image, np.float32))
        white = max(levels.max(), 1 if image.mode == "F" else 65535)
        image = Image.fromarray((levels.clip(0) * (255 / white)).round().astype(np.uint8))
    if image.mode == "P":  # Pillow warns when a palette's transparency is dropped in one step.
        image = image.convert("RGBA")
    return image.convert("RGB")


def preprocess(image: Image.Image, preprocessor: Mapping[str, Any]) -> np.ndarray:
    """A normalized float32 batch of one, of shape (1, 3, size, size)."""
    settings = {**DEFAULTS, **preprocessor}
    size = settings["size"]
    side = size["shortest_edge"] if isinstance(size, Mapping) else size
    if side < UNCROPPED_FROM:
        image = _resize_shorter_side(image, int(side / settings["crop_pct"]), settings["resample"])
        left, top = ((length - side) // 2 for length in image.size)
        image = image.crop((left, top, left + side, top + side))
    else:
        image = image.resize((side, side), settings["resample"])
    pixels = (np.asarray(image) / 255 - settings["image_mean"]) / settings["image_std"]
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)


def _resize_shorter_side(image: Image.Image, target: int, resample: int) -> Image.Image:
    shorter = min(image.size)
    # A thin strip would grow to gigabytes, of which only the middle is kept: trim its ends first.
    ends = tuple(max(0, length - MAX_ASPECT_RATIO * shorter) // 2 for length in image.size)
    image = ImageOps.crop(image, ends)
    width, height = (target * length // shorter for length in image.size)
    return image.resize((width, height), resample)
