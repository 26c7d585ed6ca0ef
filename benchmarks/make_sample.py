"""Rebuild the packaged sample from Fashion-MNIST's training set: make_sample.py FOLDER_WITH_IDX_FILES"""

import gzip
import sys
from pathlib import Path

import numpy as np

CLASSES = ["T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"]
PER_CLASS = 1350


def read_idx(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    """Images and labels of `train` or `t10k`."""
    images = np.frombuffer(gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes()), np.uint8, offset=16)
    labels = np.frombuffer(gzip.decompress((folder / f"{part}-labels-idx1-ubyte.gz").read_bytes()), np.uint8, offset=8)
    return images.reshape(-1, 28, 28), labels


if __name__ == "__main__":
    images, labels = read_idx(Path(sys.argv[1]), "train")
    first = np.concatenate([np.flatnonzero(labels == label)[:PER_CLASS] for label in range(len(CLASSES))])
    target = Path(__file__).parent.parent / "search_engine/datasets/sample/fashion-mnist.npz"
    np.savez_compressed(target, images=images[first], labels=labels[first], classes=np.array(CLASSES))
