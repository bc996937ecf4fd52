"""Any image, as the RGB picture that a viewer shows."""

import io
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from graphclean.errors import Unreadable

SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".webp",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".ppm",
    ".pgm",
    ".avif",
    ".heic",
    ".heif",
)
MAX_PIXELS = 150_000_000
# Pillow would hand other formats, such as EPS, to outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "HEIF")


def is_image_name(name: str) -> bool:
    """Whether `name` ends as an image file does."""
    return name.strip().lower().endswith(SUFFIXES)


def open_image(item: Any, value_range: tuple[float, float] | None = None, side: int | None = None) -> Image.Image:
    """Decodes a path, bytes, a Hugging Face `{"bytes", "path"}` record, a PIL image or an array.

    Args:
        item: The image.
        value_range: The values of black and of white in an array. By default they are guessed from the array.
        side: The size that the picture will be shrunk to. A large JPEG is then decoded smaller, which is far quicker.

    Raises:
        Unreadable: With the reason, when there is no picture to be had.
    """
    if isinstance(item, dict):
        item = item.get("bytes") or item.get("path")
    if getattr(item, "ndim", 0) > 1 and not isinstance(item, Image.Image):
        return _to_rgb(_from_array(np.asarray(item), value_range))
    if not isinstance(item, str | Path | bytes | Image.Image) or item == "":
        raise Unreadable("there is no image")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if isinstance(item, Image.Image):
                return _to_rgb(item)
            source = io.BytesIO(item) if isinstance(item, bytes) else Path(item).expanduser()
            with Image.open(source, formats=_formats()) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                if side:
                    image.draft(None, (2 * side, 2 * side))
                return _to_rgb(image)
    except Image.DecompressionBombError as error:
        raise Unreadable(f"the image is over the limit of {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        if "HEIF" not in _formats() and str(item).lower().endswith((".heic", ".heif")):
            raise Unreadable("HEIC needs the extra graphclean[heic]: pip install pillow-heif") from error
        raise Unreadable("the file is empty, or is not an image") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise Unreadable(f"the image cannot be read: {getattr(error, 'strerror', None) or error}") from error


def value_range_of(items: Any) -> tuple[float, float] | None:
    """The range that the images of one array share, and `None` for images that come one by one."""
    return guess_range(items) if isinstance(items, np.ndarray) and items.ndim > 2 else None


def guess_range(array: np.ndarray) -> tuple[float, float]:
    """The values of black and of white: 0 and 1, 0 and 255, or else the array's own extremes."""
    if array.dtype == np.uint8:
        return 0, 255
    low, high = float(array.min()), float(array.max())
    if low >= 0 and high <= 255:
        return 0, 1 if high <= 1 else 255
    return min(low, 0), high if high > low else low + 1


def channels_last(array: np.ndarray) -> np.ndarray:
    """One image as `[height, width, channels]`."""
    if array.ndim == 2:
        return array[..., None]
    return np.moveaxis(array, 0, -1) if array.shape[0] <= 4 < array.shape[-1] else array


@cache
def _formats() -> tuple[str, ...]:
    with suppress(ImportError):
        import pillow_heif

        pillow_heif.register_heif_opener()
    Image.init()
    return tuple(name for name in FORMATS if name in Image.OPEN)


def _from_array(array: np.ndarray, value_range: tuple[float, float] | None) -> Image.Image:
    array = channels_last(array)
    if array.ndim != 3 or array.shape[2] > 4 or not array.size or not np.isfinite(array).all():
        raise Unreadable(f"an array of shape {array.shape}, or with NaN in it, is not an image")
    low, high = value_range or guess_range(array)
    pixels = ((array.astype(np.float32) - low) * (255 / (high - low))).round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _to_rgb(image: Image.Image) -> Image.Image:
    image.load()
    # Broken metadata raises errors of many kinds, and the pixels are still good.
    with suppress(Exception):
        image = ImageOps.exif_transpose(image)
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        # `convert` would clip these to white.
        image = _from_array(np.asarray(image), (0, 65535) if image.mode.startswith("I;16") else None)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
