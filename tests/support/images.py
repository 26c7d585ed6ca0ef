"""Small labelled images."""

import numpy as np
from PIL import Image

CLASSES = ("across", "down", "plain")


def picture(kind, seed, side=16):
    rng = np.random.default_rng([CLASSES.index(kind), seed])
    pixels = rng.integers(0, 110, (side, side, 3))
    at = rng.integers(1, side - 3)
    if kind == "across":
        pixels[at : at + 2] += 140
    elif kind == "down":
        pixels[:, at : at + 2] += 140
    return Image.fromarray(pixels.astype(np.uint8))


def write_class_folders(folder, per_class=12, names=CLASSES, first_seed=0):
    for kind, name in zip(CLASSES, names, strict=False):
        (folder / name).mkdir(parents=True)
        for seed in range(first_seed, first_seed + per_class):
            picture(kind, seed).save(folder / name / f"{seed}.png")
    return folder
