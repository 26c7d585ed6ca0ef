"""From an image file to pixels. Import and prediction both come through here, so they agree."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from pillow_heif import register_heif_opener

from search_engine.datasets.limits import MAX_PIXELS
from search_engine.errors import InputError
from search_engine.standalone import NoAgreedWhite, as_rgb

register_heif_opener()

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "HEIF", "AVIF")
SUFFIXES = frozenset(suffix for suffix, name in Image.registered_extensions().items() if name in FORMATS)
Image.MAX_IMAGE_PIXELS = MAX_PIXELS


class Geometry(NamedTuple):
    """The width and height of an image as it is stored, and the EXIF orientation that turns it upright."""

    stored: tuple[int, int]
    orientation: int

    @property
    def upright(self) -> tuple[int, int]:
        return self.stored[::-1] if self.orientation > 4 else self.stored


@contextmanager
def _opened(file: Path | IO[bytes]) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            with Image.open(file, formats=FORMATS) as image:
                yield image
    except NoAgreedWhite as error:
        raise InputError(str(error)) from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f"more than {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise InputError("not an image, or a damaged one") from None
    except Exception as error:  # decoders raise many types for broken files
        raise InputError(f"damaged image: {error}") from None


def open_image(file: Path | IO[bytes], least_side: int | None = None) -> Image.Image:
    """An upright RGB image. With `least_side`, a large JPEG is decoded at a fraction of its size."""
    with _opened(file) as image:
        if least_side:
            image.draft(None, (least_side, least_side))
        return as_rgb(image)


def read_geometry(file: IO[bytes]) -> Geometry:
    with _opened(file) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        found = Geometry(image.size, int(orientation) if orientation in range(1, 9) else 1)
        # Pillow gives a TIFF's size as it will be once upright.
        return found._replace(stored=found.upright) if image.format == "TIFF" else found


def from_pixels(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
