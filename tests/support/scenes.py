"""Small pictures of coloured blocks, and their boxes as labelling tools write them."""

import json

import numpy as np
from PIL import Image, ImageDraw

from search_engine.architecture.spec import Architecture, Stage, Stem

STAGES = [Stage(block="conv", width=width, stride=stride) for width, stride in ((16, 2), (24, 2), (24, 1))]
BACKBONE = Architecture(resolution=(48, 64), classes=2, stem=Stem(width=8), stages=STAGES)
SIZE = (120, 80)
COLOURS = {"red": (220, 40, 40), "blue": (40, 60, 220)}


def scene(seed, size=SIZE):
    """A picture with a block of each colour in its own half, and (label, x1, y1, x2, y2) for each."""
    random = np.random.default_rng(seed)
    image = Image.fromarray(random.integers(90, 170, (4, 6, 3), dtype=np.uint8)).resize(size, Image.Resampling.BILINEAR)
    boxes, half = [], size[0] // 2
    for side, label in zip(random.permutation(2).tolist(), COLOURS, strict=True):
        width, height = int(random.integers(half // 3, half * 3 // 4)), int(random.integers(size[1] // 4, size[1] // 2))
        x, y = side * half + int(random.integers(half - width)), int(random.integers(size[1] - height))
        ImageDraw.Draw(image).rectangle((x, y, x + width - 1, y + height - 1), COLOURS[label])
        boxes.append((label, x, y, x + width, y + height))
    return image, boxes


def put(path, content, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Image.Image):
        content.save(path, **options)
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content), newline="")
    return path


def voc(boxes, name="", size=SIZE):
    objects = "".join(
        f"<object><name>{label}</name><bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>"
        "</bndbox></object>"
        for label, x1, y1, x2, y2 in boxes
    )
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>{name}</filename>{sides}{objects}</annotation>"


def yolo(boxes, order=tuple(COLOURS)):
    shares = [(order.index(label), np.divide(box, SIZE * 2)) for label, *box in boxes]
    return "".join(f"{at} {(x1 + x2) / 2} {(y1 + y2) / 2} {x2 - x1} {y2 - y1}\n" for at, (x1, y1, x2, y2) in shares)


def coco(boxes_by_name, ids=(3, 17)):
    number_of = dict(zip(COLOURS, ids, strict=True))
    annotations = [
        {"image_id": at, "category_id": number_of[label], "bbox": [x1, y1, x2 - x1, y2 - y1], "iscrowd": 0}
        for at, boxes in enumerate(boxes_by_name.values())
        for label, x1, y1, x2, y2 in boxes
    ]
    return {
        "images": [
            {"id": at, "file_name": name, "width": SIZE[0], "height": SIZE[1]} for at, name in enumerate(boxes_by_name)
        ],
        "annotations": [{**entry, "id": at} for at, entry in enumerate(annotations)],
        "categories": [{"id": number, "name": label} for label, number in number_of.items()],
    }


def write_scenes(folder, count):
    """As LabelImg leaves them."""
    for seed in range(count):
        image, boxes = scene(seed)
        put(folder / f"{seed}.png", image)
        put(folder / f"{seed}.xml", voc(boxes, f"{seed}.png"))
    return folder
