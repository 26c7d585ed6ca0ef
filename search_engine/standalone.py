"""Classify images with an Archscout bundle: python predict.py IMAGE...

Needs NumPy, Pillow and onnxruntime, or ai-edge-litert for a TFLite model. Archscout itself prepares images and runs
models with these same functions, and copies this file into every bundle.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps


def as_rgb(image: Image.Image) -> Image.Image:
    """Upright, 8 bits a channel, and with any transparency laid over white."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
        image = Image.fromarray((np.asarray(image).clip(0, 65535) / 257).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def to_pixels(image: Image.Image, height: int, width: int, channels: int) -> np.ndarray:
    """The whole image, resized bilinearly, as uint8 [height, width, channels]."""
    image = image.convert("L" if channels == 1 else "RGB").resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(image).reshape(height, width, channels)


def load_model(content: bytes, threads: int = 0) -> Callable[[np.ndarray], np.ndarray]:
    """A function from pixels, [batch, height, width, channels], to logits."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    return lambda pixels: session.run(None, {"image": pixels.transpose(0, 3, 1, 2).astype(np.float32)})[0]


class Classifier:
    def __init__(self, description: dict, model: bytes) -> None:
        self.labels = description["labels"]
        self._size = [description["input"][key] for key in ("height", "width", "channels")]
        self._run = load_model(model)

    def __call__(self, image: Image.Image) -> list[tuple[str, float]]:
        """Every label of an RGB image with its probability, the likeliest first."""
        logits = self._run(to_pixels(image, *self._size)[None])[0].astype(np.float64)
        odds = np.exp(logits - logits.max())
        return [(self.labels[at], float(odds[at] / odds.sum())) for at in np.argsort(-logits, kind="stable")]


if __name__ == "__main__":
    bundle = Path(__file__).parent
    about = json.loads((bundle / "model.json").read_bytes())
    classify = Classifier(about, (bundle / about["model"]).read_bytes())
    for name in sys.argv[1:]:
        label, score = classify(as_rgb(Image.open(name)))[0]
        print(f"{name}\t{label}\t{score:.4f}")
