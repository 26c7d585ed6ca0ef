"""From an image file to pixels. Import and prediction both come through here, so they agree."""

import warnings
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, UnidentifiedImageError
from pillow_heif import register_heif_opener

from search_engine.datasets.limits import MAX_PIXELS
from search_engine.errors import InputError
from search_engine.standalone import as_rgb

register_heif_opener()

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "HEIF", "AVIF")
SUFFIXES = frozenset(suffix for suffix, name in Image.registered_extensions().items() if name in FORMATS)
Image.MAX_IMAGE_PIXELS = MAX_PIXELS


def _check_scale(image: Image.Image) -> None:
    """Such values have no agreed white, and would silently come out black or clipped."""
    if image.mode == "F":
        raise InputError("floating-point pixels: save it with 8 or 16 bits")
    if image.mode == "I" and ((values := np.asarray(image)).min() < 0 or values.max() > 65535):
        raise InputError("pixel values outside 0 to 65,535: save it with 8 or 16 bits")


def open_image(file: Path | IO[bytes], least_side: int | None = None) -> Image.Image:
    """An upright RGB image. With `least_side`, a large JPEG is decoded at a fraction of its size."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            with Image.open(file, formats=FORMATS) as image:
                if least_side:
                    image.draft(None, (least_side, least_side))
                _check_scale(image)
                return as_rgb(image)
    except InputError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f"more than {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise InputError("not an image, or a damaged one") from None
    except Exception as error:  # decoders raise many types for broken files
        raise InputError(f"damaged image: {error}") from None


def from_pixels(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
