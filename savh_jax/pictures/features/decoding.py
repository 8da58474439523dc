"""Picture files to upright RGB pixels."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import UInt8

from savh_jax.pictures.features.extras import import_extra

if TYPE_CHECKING:
    from PIL.Image import Image

__all__ = ["MAX_PIXELS", "UnreadableError", "open_picture", "square_pixels"]

MAX_PIXELS = 160_000_000
"""A larger picture is refused from its header. It would take over 640 MB to decode."""

# Pillow also opens formats, such as EPS, that it hands to another program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "HEIF", "JPEG2000", "PPM")


class UnreadableError(OSError):
    """A picture that cannot be decoded."""

    def __init__(self, picture: Any, reason: str) -> None:
        super().__init__(f"cannot read the picture {picture}: {reason}")
        self.reason = reason


def square_pixels(picture: Any, size: int) -> UInt8[np.ndarray, "size size 3"]:
    """Resize the whole of a picture to `size` by `size`. Nothing is cropped."""
    bicubic = import_extra("PIL.Image").Resampling.BICUBIC
    return np.asarray(open_picture(picture, size).resize((size, size), bicubic, reducing_gap=3))


def open_picture(picture: Any, size: int) -> "Image":
    """Return a picture as a viewer shows it: upright, in RGB, and on white where it is clear.

    Args:
        picture: a path, a Pillow image, or a uint8 array of grey, RGB or RGBA pixels.
        size: the least width and height needed. A large JPEG decodes faster at a smaller scale.
    """
    pillow = import_extra("PIL.Image")
    if isinstance(picture, pillow.Image):
        return _as_shown(picture.copy())
    if not isinstance(picture, str | os.PathLike):
        return _as_shown(pillow.fromarray(_as_pixels(picture)))
    path = Path(os.path.expanduser(picture))  # noqa: PTH111  (Path's raises for "~copy.jpg")
    pillow.init()
    try:
        with pillow.open(path, formats=[name for name in _FORMATS if name in pillow.OPEN]) as image:
            if image.width * image.height > MAX_PIXELS:
                raise pillow.DecompressionBombError
            image.draft(None, (2 * size, 2 * size))
            image.load()
            return _as_shown(image)
    except pillow.DecompressionBombError:
        reason = f"it has more pixels than the limit of {MAX_PIXELS:,}"
    except pillow.UnidentifiedImageError:
        is_heic = path.suffix.lower() in (".heic", ".heif")
        reason = "convert HEIC to JPEG first" if is_heic else "it is not in a known picture format"
    except Exception as error:  # each of Pillow's decoders fails in its own way
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
    raise UnreadableError(path, reason)


def _as_pixels(value: Any) -> np.ndarray:
    pixels = np.asarray(value)
    is_picture = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))
    if pixels.dtype != np.uint8 or not is_picture or not pixels.size:
        raise ValueError(
            "a picture must be a path, a Pillow image, or uint8 pixels of shape (height, width, "
            f"3), but this is {pixels.dtype} of shape {pixels.shape}"
        )
    return pixels


def _as_shown(image: "Image") -> "Image":
    pillow = import_extra("PIL.Image")
    import_extra("PIL.ImageOps").exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        image = pillow.fromarray(_to_eight_bits(np.asarray(image)))
    if not image.has_transparency_data:
        return image.convert("RGB")
    clear = image.convert("RGBA")
    page = pillow.new("RGB", image.size, "white")
    page.paste(clear, mask=clear)
    return page


def _to_eight_bits(grey: np.ndarray) -> np.ndarray:
    """Stretch deep grey over 8 bits. Pillow would clip it, and most of the picture turn white."""
    grey = np.nan_to_num(grey.astype(np.float32), posinf=0, neginf=0)
    darkest = min(grey.min(), 0)
    return np.rint((grey - darkest) * (255 / (grey.max() - darkest or 1))).astype(np.uint8)
