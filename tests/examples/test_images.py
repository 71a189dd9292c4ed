import numpy as np
import pytest
from PIL import ExifTags, Image

from examples import images

COLOUR = images.open_rgb(images.PHOTOGRAPH)
GREY = COLOUR.convert("L")
TURN_CLOCKWISE = Image.Exif()
TURN_CLOCKWISE[ExifTags.Base.Orientation] = 6

# File name: what is stored, the options to save it with, and the picture that it shows.
STORED = {
    "grey.png": (GREY, {}, GREY),
    "grey_alpha.png": (GREY.convert("LA"), {}, GREY),
    "palette.gif": (COLOUR.quantize(), {}, COLOUR),
    "palette_alpha.png": (COLOUR.quantize(), {"transparency": bytes(range(256))}, COLOUR),
    "rgba.png": (COLOUR.convert("RGBA"), {}, COLOUR),
    "cmyk.jpg": (COLOUR.convert("CMYK"), {"quality": 95}, COLOUR),
    "16_bit.png": (Image.fromarray(np.asarray(GREY) * np.uint16(257)), {}, GREY),
    "float.tiff": (Image.fromarray(np.asarray(GREY) / np.float32(255)), {}, GREY),
    "sideways.png": (COLOUR.rotate(90, expand=True), {"exif": TURN_CLOCKWISE}, COLOUR),
}


@pytest.mark.parametrize("name", STORED)
def test_any_storage_gives_the_same_picture(tmp_path, name):
    stored, options, shown = STORED[name]
    stored.save(tmp_path / name, **options)
    found = np.asarray(images.open_rgb(tmp_path / name), np.float32)
    assert np.abs(found - np.asarray(shown.convert("RGB"))).mean() < 3


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (1, 60_000), (60_000, 2), (225, 223)])
def test_any_size_is_cropped_to_its_middle(size):
    picture = Image.new("RGB", size, "black")
    width, height = size
    picture.paste(
        "white", (width // 2 - 200, height // 2 - 200, width // 2 + 200, height // 2 + 200)
    )
    white = (1 - np.array(images.DEFAULTS["image_mean"])) / images.DEFAULTS["image_std"]
    expected = np.broadcast_to(white[:, None, None], (1, 3, 224, 224)).astype(np.float32)
    np.testing.assert_array_equal(images.preprocess(picture, {}), expected, strict=True)


def test_a_truncated_file_is_an_image_error(tmp_path):
    (tmp_path / "half.jpg").write_bytes(images.PHOTOGRAPH.read_bytes()[:20_000])
    with pytest.raises(images.ImageError, match="truncated"):
        images.open_rgb(tmp_path / "half.jpg")


@pytest.mark.parametrize("side", [224, 384])
@pytest.mark.parametrize("size", [(600, 400), (333, 517), (7, 5), (2000, 40)])
def test_preprocessing_matches_transformers(size, side):
    transformers = pytest.importorskip("transformers")
    settings = {**images.DEFAULTS, "size": {"shortest_edge": side}}
    picture = COLOUR.resize(size)
    expected = transformers.ConvNextImageProcessorPil(**settings)(picture)["pixel_values"]
    np.testing.assert_allclose(images.preprocess(picture, settings), expected, atol=1e-6)
