import contextlib
import io
import struct
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from savh_jax.pictures.features.decoding import UnreadableError, open_picture, square_pixels
from tests.pictures.features.samples import picture

RGB = picture("red", 0)
GREY = RGB.convert("L")


def encoded(image, format, **options):
    data = io.BytesIO()
    image.save(data, format, **options)
    return data.getvalue()


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("decoding") / "picture.jpg"


@pytest.mark.parametrize(
    ("image", "format", "shown"),
    [
        *((RGB, format, RGB) for format in ("PNG", "BMP", "TIFF", "WEBP", "GIF", "JPEG", "PPM")),
        (RGB.convert("CMYK"), "JPEG", RGB),
        (RGB.quantize(), "PNG", RGB),
        (GREY, "JPEG", GREY.convert("RGB")),
    ],
)
def test_any_format_and_mode_under_the_name_jpg(path, image, format, shown):
    path.write_bytes(encoded(image, format, quality=95))
    assert difference(open_picture(path, 32), shown) < 4


@pytest.mark.parametrize(
    ("top", "dtype", "format"),
    [(65535, np.uint16, "PNG"), (4095, np.uint16, "TIFF"), (1, np.float32, "TIFF")],
)
def test_deep_grey_is_scaled_and_not_clipped(path, top, dtype, format):
    path.write_bytes(
        encoded(Image.fromarray((top * np.array([[0, 0.2, 1]])).astype(dtype)), format)
    )
    assert np.asarray(open_picture(path, 32))[0, :, 0].tolist() == [0, 51, 255]


def test_what_is_clear_becomes_white(path):
    pixels = np.array([[[0, 0, 0, 0], [0, 0, 0, 51], [0, 0, 0, 255]]], np.uint8)
    for mode in ("RGBA", "LA"):
        path.write_bytes(encoded(Image.fromarray(pixels).convert(mode), "PNG"))
        assert np.asarray(open_picture(path, 32))[0, :, 1].tolist() == [255, 204, 0]
    path.write_bytes(encoded(Image.new("P", (1, 1)), "GIF", transparency=0))
    assert open_picture(path, 32).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_is_undone(path, format, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path.write_bytes(encoded(Image.fromarray(np.rot90(RGB, turns)), format, exif=exif))
    assert difference(open_picture(path, 32), RGB) < 7
    with Image.open(path) as opened:
        assert difference(open_picture(opened, 32), RGB) < 7


def test_a_path_an_image_and_an_array_agree(path):
    path.write_bytes(encoded(RGB, "PNG"))
    for same in (RGB, np.asarray(RGB), str(path)):
        np.testing.assert_array_equal(square_pixels(same, 28), square_pixels(path, 28))
    with pytest.raises(ValueError, match="float64 of shape"):
        square_pixels(np.zeros((4, 4, 3)), 28)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 100_000])
def test_a_huge_picture_is_refused_from_its_header(path, side):
    data = encoded(RGB, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(UnreadableError, match="limit of 160,000,000"):
        open_picture(path, 32)


def test_a_name_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RGB.save("~copy.png")
    assert difference(open_picture("~copy.png", 32), RGB) == 0


def test_postscript_is_not_handed_to_another_program(path):
    path.write_bytes(encoded(RGB, "EPS"))
    with pytest.raises(UnreadableError, match="not in a known picture format"):
        open_picture(path, 32)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF"])
@given(share=st.floats(0, 0.999), byte=st.integers(0, 255))
def test_a_cut_file_is_refused_or_whole_and_a_corrupt_one_never_crashes(path, format, share, byte):
    data = encoded(RGB, format)
    at = int(share * len(data))
    with contextlib.suppress(UnreadableError):
        path.write_bytes(data[:at])
        assert (
            difference(open_picture(path, 32), open_picture(Image.open(io.BytesIO(data)), 32)) == 0
        )
    with contextlib.suppress(UnreadableError):
        path.write_bytes(data[:at] + bytes([byte]) + data[at + 1 :])
        assert square_pixels(path, 28).shape == (28, 28, 3)


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install '\.\[images\]'"):
        square_pixels("any.jpg", 28)
