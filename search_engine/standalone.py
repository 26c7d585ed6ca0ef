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


def is_tflite(content: bytes) -> bool:
    return content[4:8] == b"TFL3"


def load_model(content: bytes, threads: int = 0) -> Callable[[np.ndarray], np.ndarray]:
    """A function from pixels, [batch, height, width, channels], to logits."""
    if is_tflite(content):
        from ai_edge_litert.interpreter import Interpreter

        run = Interpreter(model_content=content, num_threads=threads or None).get_signature_runner()
        return lambda pixels: np.concatenate([run(image=one[None].astype(np.float32))["logits"] for one in pixels])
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


def main(names: list[str]) -> str | None:
    """Prints each image's label and score, and gives what went wrong, if anything."""
    if not names:
        return "Usage: python predict.py IMAGE..."
    bundle, unread = Path(__file__).parent, []
    about = json.loads((bundle / "model.json").read_bytes())
    classify = Classifier(about, (bundle / about["model"]).read_bytes())
    for name in names:
        try:
            with Image.open(name) as image:
                label, score = classify(as_rgb(image))[0]
        except OSError as error:
            unread.append(f"{name}: {error.strerror or error}")
        else:
            print(f"{name}\t{label}\t{score:.4f}")
    return "\n".join(unread) or None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
