"""Labels that are easily misread without any error."""

import io
import json

import pytest
from PIL import Image

from search_engine.datasets.annotations.reading import read_boxes
from search_engine.datasets.sources import File


def read(contents):
    """A pair of numbers stands for an image of that size."""
    files = []
    for path, content in contents.items():
        buffer = io.BytesIO(content.encode() if isinstance(content, str) else b"")
        if isinstance(content, tuple):
            Image.new("RGB", content).save(buffer, "PNG")
        saved = buffer.getvalue()
        files.append(File(tuple(path.split("/")), len(saved), lambda saved=saved: io.BytesIO(saved)))
    return {item.path: [box.corners for box in item.boxes] for item in read_boxes(files, False).items}


def voc(width, height):
    sides = {"xmin": width // 4, "ymin": height // 4, "xmax": width * 3 // 4, "ymax": height * 3 // 4}
    corners = "".join(f"<{name}>{value}</{name}>" for name, value in sides.items())
    size = f"<size><width>{width}</width><height>{height}</height></size>"
    return f"<annotation>{size}<object><name>a</name><bndbox>{corners}</bndbox></object></annotation>"


MIDDLE = [pytest.approx((0.25, 0.25, 0.75, 0.75), abs=0.02)]


def test_masks_beside_the_photos_are_not_taken_for_classes():
    images = {f"{folder}/{at}.png": (64, 64) for folder in ("images", "masks") for at in range(4)}
    found = read(images | {f"annotations/{at}.xml": voc(64, 64) for at in range(4)})
    assert found == {f"images/{at}.png": MIDDLE for at in range(4)}


def test_images_that_were_shrunk_a_little_have_their_boxes_scaled():
    found = read({f"{at}.png": (512, 384) for at in range(6)} | {f"{at}.xml": voc(640, 480) for at in range(6)})
    assert list(found.values()) == [MIDDLE] * 6


@pytest.mark.parametrize("line", ["0 .25 .25 .75 .25 .75 .75 .25 .75 .91", "0 .5 .5 .5 .5 .9 1", "0 .5 .5 .5 .5 .9"])
def test_what_follows_a_yolo_shape_is_no_part_of_it(line):
    assert read({"images/a.png": (64, 64), "labels/a.txt": line}) == {"images/a.png": MIDDLE}


def test_a_coco_image_whose_boxes_are_all_unusable_is_not_background():
    document = {
        "images": [{"id": at, "file_name": f"{at}.png"} for at in (1, 2, 3)],
        "categories": [{"id": 1, "name": "x"}],
        "annotations": [{"image_id": at, "category_id": at, "bbox": [16, 16, 32, 32]} for at in (1, 2)],
    }
    found = read({f"{at}.png": (64, 64) for at in (1, 2, 3)} | {"all.json": json.dumps(document)})
    assert found == {"1.png": MIDDLE, "3.png": []}
