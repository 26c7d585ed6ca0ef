"""Classify images, or find the objects in them, with an Archscout bundle: python predict.py IMAGE...

Needs NumPy, Pillow and onnxruntime, or ai-edge-litert for a TFLite model. Archscout itself prepares images and runs
models with these same functions, and copies this file into every bundle.
"""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

# A detector's boxes count from this score. Of two in one class that overlap by more than this IoU, the weaker goes.
MIN_SCORE, NMS_IOU = 0.05, 0.5
_CANDIDATES_A_BOX = 10


class NoAgreedWhite(ValueError):
    """Pixels that would silently come out black or clipped."""


def as_rgb(image: Image.Image) -> Image.Image:
    """Upright, 8 bits a channel, and with any transparency laid over white."""
    image = ImageOps.exif_transpose(image)
    if image.mode == "F":
        raise NoAgreedWhite("floating-point pixels: save it with 8 or 16 bits")
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
        if (values := np.asarray(image)).min() < 0 or values.max() > 65535:
            raise NoAgreedWhite("pixel values outside 0 to 65,535: save it with 8 or 16 bits")
        image = Image.fromarray((values / 257).round().astype(np.uint8))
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
    """A function from pixels, [batch, height, width, channels], to the model's one output."""
    if is_tflite(content):
        from ai_edge_litert.interpreter import Interpreter

        run = Interpreter(model_content=content, num_threads=threads or None).get_signature_runner()
        return lambda pixels: np.concatenate([run(image=one[None].astype(np.float32)).popitem()[1] for one in pixels])
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    return lambda pixels: session.run(None, {"image": pixels.transpose(0, 3, 1, 2).astype(np.float32)})[0]


def overlaps(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """The IoU of boxes whose first axis is x1, y1, x2, y2. The other axes are broadcast."""
    shared = (np.minimum(these[2:], those[2:]) - np.maximum(these[:2], those[:2])).clip(min=0).prod(0)
    return shared / ((these[2:] - these[:2]).prod(0) + (those[2:] - those[:2]).prod(0) - shared + 1e-12)


def select_boxes(output: np.ndarray, most: int, min_score: float = MIN_SCORE) -> np.ndarray:
    """Non-maximum suppression of one image's [4 + classes, anchors].

    A box that is kept moves to the weighted mean of itself and those that it suppresses, which places it better.
    Gives rows of class, score, x1, y1, x2 and y2, the best first. The corners are shares of the image.
    """
    labels, anchors = np.nonzero(output[4:] >= math.log(min_score / (1 - min_score)))
    logits = output[4 + labels, anchors]
    order = np.argsort(-logits, kind="stable")[: _CANDIDATES_A_BOX * most]
    labels, scores, boxes = labels[order], 1 / (1 + np.exp(-logits[order])), output[:4, anchors[order]].clip(0, 1)
    left = (boxes[2:] > boxes[:2]).all(0)
    kept: list[int] = []
    while left.any() and len(kept) < most:
        kept.append(best := int(left.argmax()))
        alike = left & (labels == labels[best]) & (overlaps(boxes[:, best, None], boxes) > NMS_IOU)
        alike[best] = True
        boxes[:, best] = np.average(boxes[:, alike], axis=1, weights=scores[alike] ** 2)
        left &= ~alike
    return np.vstack([labels, scores, boxes], dtype=np.float32, casting="unsafe").T[kept]


class Answer(NamedTuple):
    """A detector's has a `box`: x1, y1, x2 and y2 in the pixels of the upright image."""

    label: str
    score: float
    box: tuple[float, ...] = ()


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

    def answers(self, image: Image.Image) -> list[Answer]:
        return [Answer(*self(image)[0])]


class Detector:
    def __init__(self, description: dict, model: bytes) -> None:
        self.labels, self._most = description["labels"], description["most_boxes"]
        self._size = [description["input"][key] for key in ("height", "width", "channels")]
        self._run = load_model(model)

    def answers(self, image: Image.Image) -> list[Answer]:
        """The objects in an RGB image, the likeliest first."""
        rows = select_boxes(self._run(to_pixels(image, *self._size)[None])[0], self._most).tolist()
        return [
            Answer(self.labels[int(label)], score, tuple(np.multiply(box, image.size * 2).round(2).tolist()))
            for label, score, *box in rows
        ]


def load_predictor(description: dict, model: bytes) -> Classifier | Detector:
    return (Detector if description.get("task") == "detection" else Classifier)(description, model)


def main(names: list[str]) -> str | None:
    """Prints each answer's image, label, score and any box. Gives what went wrong, if anything."""
    if not names:
        return "Usage: python predict.py IMAGE..."
    bundle, unread = Path(__file__).parent, []
    about = json.loads((bundle / "model.json").read_bytes())
    predictor = load_predictor(about, (bundle / about["model"]).read_bytes())
    for name in names:
        try:
            with Image.open(name) as image:
                answers = predictor.answers(as_rgb(image))
        except (OSError, NoAgreedWhite) as error:
            unread.append(f"{name}: {getattr(error, 'strerror', None) or error}")
        else:
            for label, score, box in answers:
                print(name, label, f"{score:.4f}", *box, sep="\t")
    return "\n".join(unread) or None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
