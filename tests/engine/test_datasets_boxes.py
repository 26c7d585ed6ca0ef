"""Boxes, as labelling tools and people leave them."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from search_engine.datasets.dataset import SPLITS, Dataset
from search_engine.datasets.importing import import_dataset
from search_engine.detection.scenes import true_scene
from search_engine.errors import InputError
from search_engine.store import FolderStore
from tests.support.scenes import COLOURS, SIZE, coco, put, scene, voc, write_scenes, yolo
from webapp.cli import main

SCENES = [scene(seed) for seed in range(12)]
SPLIT_OF = ["train"] * 8 + ["val"] * 2 + ["test"] * 2
MEMBERS = {split: [at for at, own in enumerate(SPLIT_OF) if own == split] for split in SPLITS}
ROBOFLOW = {"train": "train", "val": "valid", "test": "test"}


@pytest.fixture
def root(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def read(tmp_path, root):
    def imported(path=root):
        store = FolderStore(tmp_path / "store")
        return Dataset(import_dataset(path, store), store)

    return imported


def boxes_of(data, index):
    return [(box.label, *(round(x) for x in box.box)) for box in true_scene(data, index).boxes]


def boxes_in(data, name):
    return boxes_of(data, list(data.audit.paths).index(name))


def reasons(data):
    return {entry.path: entry.reason for entry in data.audit.skipped}


def assert_boxes_lie_on_their_blocks(data):
    for index, pixels in enumerate(data.pixels):
        corners, labels, _ = data.boxes.of(index)
        for (x1, y1, x2, y2), label in zip(corners * (pixels.shape[1::-1] * 2), labels, strict=True):
            inside = pixels[round(y1) + 2 : round(y2) - 2, round(x1) + 2 : round(x2) - 2]
            assert np.abs(inside - np.array(COLOURS[data.info.classes[label]])).mean() < 12, data.audit.paths[index]


def each(root, image_name, label_name=None, label=None):
    for at, (image, boxes) in enumerate(SCENES):
        names = {"at": at, "split": SPLIT_OF[at], "other": ROBOFLOW[SPLIT_OF[at]]}
        names["own"] = MEMBERS[SPLIT_OF[at]].index(at)  # names that repeat between the splits
        put(root / image_name.format(**names), image)
        if label:
            put(root / label_name.format(**names), label(boxes))


def lists(root, name, line):
    for split, members in MEMBERS.items():
        put(root / name.format(split), "".join(line.format(at) + "\r\n" for at in members))


def coco_itself(root):
    each(root, "{split}2017/{at:012}.png")
    for split, members in MEMBERS.items():
        document = coco({f"{at:012}.png": SCENES[at][1] for at in members})
        put(root / f"annotations/instances_{split}2017.json", document)
        put(root / f"annotations/captions_{split}2017.json", {**document, "annotations": [{"caption": "blocks"}]})
        some = document["annotations"][::2]
        put(root / f"annotations/a_keypoints_{split}2017.json", {**document, "annotations": some})


def roboflow_coco(root):
    each(root, "{other}/{own}_png.rf.ab12.png")
    for ids, (split, members) in zip([(1, 2), (2, 1), (1, 2)], MEMBERS.items(), strict=True):
        document = coco({f"{own}_png.rf.ab12.png": SCENES[at][1] for own, at in enumerate(members)}, ids)
        document["categories"].insert(0, {"id": 0, "name": "blocks", "supercategory": "none"})
        put(root / ROBOFLOW[split] / "_annotations.coco.json", document)


def cvat_coco(root):
    each(root, "images/{split}/{own}.png")
    for split, members in MEMBERS.items():
        document = coco({f"{own}.png": SCENES[at][1] for own, at in enumerate(members)})
        for entry in document["annotations"]:
            x, y, width, height = entry["bbox"]
            upright = [x + (width - height) / 2, y + (height - width) / 2, height, width]
            entry.update(bbox=upright, segmentation=[], attributes={"occluded": False, "rotation": 90.0})
        put(root / f"annotations/instances_{split.title()}.json", document)


def coco_split_by_a_script(root):
    """From Label Studio on Windows, with polygons only, ids as text, and the images converted since."""
    each(root, "images/photo {at}.png")
    names = [f"images\\1/0a1b2c3d-photo%20{at}.JPG" for at in range(len(SCENES))]
    for split, members in {**MEMBERS, "all": range(len(SCENES))}.items():
        document = coco({names[at]: SCENES[at][1] for at in members})
        for entry in document["annotations"]:
            x, y, width, height = entry.pop("bbox")
            entry.update(segmentation=[[x, y, x + width, y, x, y + height]], image_id=str(entry["image_id"]))
        put(root / f"{split}.json", b"\xef\xbb\xbf" + json.dumps(document).encode())


def voc_devkit(root):
    part = "<part><name>hand</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></part>"
    root = root / "VOCdevkit/VOC2007"
    each(
        root,
        "JPEGImages/{at:06}.png",
        "Annotations/{at:06}.xml",
        lambda b: voc(b).replace("<bndbox>", part + "<bndbox>"),
    )
    lists(root, "ImageSets/Main/{}.txt", "{:06}")
    put(root / "ImageSets/Main/trainval.txt", "".join(f"{at:06}\n" for at in range(10)))
    put(root / "ImageSets/Main/red_test.txt", "000000 -1\n000001  1\n")
    put(root / "ImageSets/Segmentation/val.txt", "000000\n")
    put(root / "SegmentationClass/000000.png", SCENES[1][0])


def labelimg_voc(root):
    """Every file names the same image, and has no size."""
    each(root, "{split}/{own}.PNG", "{split}/{own}.XML", lambda boxes: "\r\n" + voc(boxes, "0.PNG", (0, 0)))


def voc_renamed(root):
    each(root, "photos_2024/{at}.png")
    for at, (_, boxes) in enumerate(SCENES):
        odd = [(f" {label}\n", f"{x2},0", f"{y2}.0", x1, y1) for label, x1, y1, x2, y2 in boxes]
        text = voc(odd, f"C:\\Users\\x\\{at}.jpg").replace("<annotation>", '<annotation xmlns="urn:x">')
        put(root / f"boxes/label-{at}.xml", text.encode("utf-16"))
    lists(root, "{}_list.txt", "photos_2024/{0}.png boxes/label-{0}.xml")


def ultralytics(root):
    each(root, "images/{split}/{own}.png", "labels/{split}/{own}.txt", lambda boxes: yolo(boxes, ("", "blue", "red")))
    put(
        root / "blocks.yaml", "path: ../x\ntrain: images/train\nval: images/val\nnames:\n  0: no\n  1: blue\n  2: red\n"
    )
    put(root / "labels/train.cache", b"\x80\x02")


def ultralytics_with_other_folders(root):
    for at, (image, boxes) in enumerate(SCENES):
        day = SPLITS.index(SPLIT_OF[at])
        put(root / f"day{day}/images/{at % 8}.png", image)
        put(root / f"day{day}/labels/{at % 8}.txt", yolo(boxes).replace("\n", " 0.93\n"))
    places = "".join(f"{split}: /content/drive/day{day}/images\n" for day, split in enumerate(SPLITS))
    put(root / "data.yaml", places + "names: [red, blue]")


def roboflow_outlines(root):
    def outlines(boxes):
        corners = [(list(COLOURS).index(label), np.divide(box, SIZE * 2)) for label, *box in boxes]
        return "\n".join(f"{number} {a} {b} {c} {b} {c} {d} {a} {d}" for number, (a, b, c, d) in corners)

    each(root, "{other}/images/{at}.rf.1.png", "{other}/labels/{at}.rf.1.txt", outlines)
    put(root / "data.yaml", "train: ../train/images\nval: ../valid/images\nnc: 2\nnames: ['red', 'blue']")
    put(root / "README.roboflow.txt", "Blocks - v1\n12 images were exported on 1 2 3 4\n")


def cvat_yolo(root):
    each(
        root,
        "obj_data/{at}.png",
        "obj_data/{at}.txt",
        lambda b: "\ufeff" + yolo(b).replace(" ", "\t").replace(".", ","),
    )
    lists(root, "{}.txt", "data/obj_data/{}.png")
    put(root / "obj.names", "\ufeffred\r\nblue\r\n\r\n")


def labelimg_yolo(root):
    """Each folder was labelled on its own, with the classes in another order."""
    for split, order in zip(SPLITS, [("red", "blue"), ("blue", "red"), ("red", "blue")], strict=True):
        put(root / split / "classes.txt", "\n".join(order))
        for at in MEMBERS[split]:
            put(root / split / f"{at}.png", SCENES[at][0])
            put(root / split / f"{at}.txt", yolo(SCENES[at][1], order))


def keypoints(root):
    each(root, "{split}/{at}.png", "{split}/{at}.txt", lambda boxes: yolo(boxes).replace("\n", " 0.1 0.2 0.9 0.8\n"))
    put(root / "data.yaml", "kpt_shape: [2, 2]\nnames: [red, blue]")


LAYOUTS = [
    *(coco_itself, roboflow_coco, cvat_coco, coco_split_by_a_script, voc_devkit, labelimg_voc, voc_renamed),
    *(ultralytics, ultralytics_with_other_folders, roboflow_outlines, cvat_yolo, labelimg_yolo, keypoints),
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_boxes_and_splits(layout, root, read, tmp_path):
    layout(root)
    data = read(tmp_path / shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "data"))
    found = sorted((boxes_of(data, at), SPLITS[data.splits[at]]) for at in range(data.info.images))
    assert found == sorted(zip((boxes for _, boxes in SCENES), SPLIT_OF, strict=True))
    assert data.info.class_sizes == {"red": 12, "blue": 12}
    assert_boxes_lie_on_their_blocks(data)


def test_what_is_wrong_in_a_coco_file_is_listed(root, read):
    each(root, "{at}.png")
    document = coco({**{f"{at}.png": boxes for at, (_, boxes) in enumerate(SCENES[:10])}, "10.png": [], "gone.png": []})
    odd = {
        "flat": {"bbox": [5, 5, 0, 9]},
        "away": {"bbox": [200, 5, 9, 9]},
        "nan": {"bbox": [float("nan"), 5, 9, 9]},
        "class": {"category_id": 4},
        "image": {"image_id": 99},
        "over": {"bbox": [100, -10, 50, 30]},
        "crowd": {"iscrowd": 1, "segmentation": {"counts": [1], "size": [80, 120]}},
    }
    usual = {"image_id": 0, "category_id": 3, "bbox": [1, 1, 9, 9]}
    document["annotations"] += [{**usual, **changes, "id": name} for name, changes in odd.items()]
    put(root / "a.json", document)
    data = read()
    assert reasons(data) == {
        "11.png": "it has no labels",
        "a.json, image gone.png": "its image is not in the dataset",
        "a.json, annotation flat": "the box has no area",
        "a.json, annotation away": "the box is outside the image",
        "a.json, annotation nan": "its corners are missing or are not numbers",
        "a.json, annotation class": "its category_id, 4, is not among the categories",
        "a.json, annotation image": "its image_id, 99, is not among the images",
    }
    assert boxes_in(data, "0.png")[2:] == [("red", 100, 0, 120, 20), ("red", 1, 1, 10, 10)]
    assert (data.info.class_sizes, data.info.images) == ({"red": 11, "blue": 10}, 11)
    assert (data.info.boxes.crowds, data.info.boxes.empty_images) == (1, 1)


def test_yolo_images_with_no_label_file_are_background_unless_their_folder_is_unlabelled(root, read):
    each(root, "images/train/{at}.png", "labels/train/{at}.txt", yolo)
    for name in ("train/bare", "train/empty", "train/pixels", "test/1", "test/2"):
        put(root / f"images/{name}.png", scene(len(name) + ord(name[-1]))[0])
    put(root / "labels/train/empty.txt", "\n")
    put(root / "labels/train/pixels.txt", "0 50 40 20 20\n")
    put(root / "labels/train/orphan.txt", yolo(SCENES[0][1]))
    put(root / "labels/val/3.txt", yolo(SCENES[0][1]))
    put(root / "labels/train/0.txt", yolo(SCENES[0][1]) + "1 0.5 0.5\n")
    data = read()
    assert data.info.classes == ("0", "1") and (data.info.images, data.info.boxes.empty_images) == (14, 2)
    assert sorted(reasons(data)) == [
        *("images/test/1.png", "images/test/2.png", "images/train/pixels.png", "labels/train/0.txt, line 3"),
        *("labels/train/orphan.txt", "labels/train/pixels.txt, line 1", "labels/val/3.txt"),
    ]
    assert [box[1:] for box in boxes_in(data, "images/train/3.png")] == [box[1:] for box in SCENES[3][1]]


def test_damaged_files_cost_only_their_own_image(root, read):
    write_scenes(root, 12)
    put(root / "0.xml", voc(SCENES[0][1])[:90])
    put(root / "1.png", (root / "1.png").read_bytes()[:200])
    put(root / "2.xml", voc([("Red", *SCENES[2][1][0][1:])]))
    put(root / "orphan.xml", voc(SCENES[4][1], "3.png"))
    data = read()
    assert sorted(reasons(data)) == ["0.png", "0.xml", "1.png", "orphan.xml"]
    assert data.info.class_sizes == {"blue": 9, "red": 10}
    assert_boxes_lie_on_their_blocks(data)


@pytest.mark.parametrize(
    ("given", "scale"),
    [
        ((240, 160), (2, 2)),
        ((60, 40), (0.5, 0.5)),
        ((416, 416), (416 / 120, 416 / 80)),
        ((640, 480), (1, 1)),
        ((80, 120), (1, 1)),
        ((32, 32), (1, 1)),
        (("", "x"), (1, 1)),
    ],
)
def test_a_size_that_disagrees_with_the_image_is_either_a_resize_or_a_mistake(given, scale, root, read):
    def label(boxes):
        return voc([(name, *np.multiply(box, scale * 2)) for name, *box in boxes], size=given)

    each(root, "{at}.png", "{at}.xml", label)
    data = read()
    assert [boxes_in(data, f"{at}.png") for at in range(12)] == [boxes for _, boxes in SCENES]


def stored_as(image, orientation):
    undo = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE", 6: "ROTATE_90"}
    undo |= {7: "TRANSVERSE", 8: "ROTATE_270"}
    return image.transpose(Image.Transpose[undo[orientation]]) if orientation > 1 else image


@pytest.mark.parametrize("tool", ["turns", "does not turn", "turns but gives the stored size"])
def test_exif_rotation_moves_boxes_only_if_the_tool_ignored_it(tool, root, read):
    def as_stored(box, orientation):
        mask = Image.new("1", SIZE)
        mask.paste(1, box)
        return stored_as(mask, orientation).getbbox()

    for at in range(32):
        (image, boxes), orientation, exif = scene(at), 1 + at % 8, Image.Exif()
        exif[0x0112], stored = orientation, stored_as(image, orientation)
        put(root / f"{at}.jpg", stored, exif=exif, quality=95)
        if tool == "does not turn":
            boxes = [(label, *as_stored(tuple(box), orientation)) for label, *box in boxes]
        put(root / f"{at}.xml", voc(boxes, size=SIZE if tool == "turns" else stored.size))
    data = read()
    assert [boxes_in(data, f"{at}.jpg") for at in range(32)] == [scene(at)[1] for at in range(32)]
    assert_boxes_lie_on_their_blocks(data)


def test_one_class_from_a_fixed_camera_is_split_without_false_duplicates(root, read):
    for at in range(20):
        image = scene(0, (480, 320))[0]
        image.paste((255, 255, 255), box := (20 * at + 3, 12 * at + 3, 20 * at + 13, 12 * at + 13))
        put(root / f"{at}.png", image)
        put(root / f"{at}.xml", voc([("moth", *box)], size=image.size))
    for name, x in (("one", 10), ("copy", 300)):
        put(root / f"{name}.png", scene(1, image.size)[0])
        put(root / f"{name}.xml", voc([("moth", x, 10, x + 10, 20)], size=image.size))
    data = read()
    assert data.info.boxes.images == {"train": 18, "val": 2, "test": 2}
    assert [[data.audit.paths[at] for at in group] for group in data.audit.conflicts] == [["copy.png", "one.png"]]
    assert len(data.audit.duplicates) == 1 and data.info.boxes.shapes == ((0.0312, 0.0208),)


def test_one_list_given_for_two_splits_is_not_graded_on(root, read):
    each(root, "images/all/{at}.png", "labels/all/{at}.txt", yolo)
    put(root / "data.yaml", "train: images/all\nval: images/all\ntest:\nnames: [red, blue]")
    assert read().info.boxes.images == {"train": 10, "val": 1, "test": 1}


def test_a_test_split_with_only_empty_label_files_is_not_graded_on(root, read):
    ultralytics(root)
    for own in range(2):
        put(root / f"labels/test/{own}.txt", "")
    data = read()
    assert data.info.boxes.images == {"train": 7, "val": 2, "test": 1}
    assert reasons(data)["images/test/0.png"] == "no image of the test split has a box"


def test_class_folders_with_captions_or_a_few_boxes_stay_for_classification(root, read):
    for at, (image, boxes) in enumerate(SCENES):
        put(root / f"{'ab'[at % 2]}/{at}.png", image)
        put(root / f"{'ab'[at % 2]}/{at}.{'txt' if at else 'xml'}", "2 blocks on grey" if at else voc(boxes))
    put(root / "meta.json", '{"images": [')
    assert (read().info.task, read().info.classes) == ("classification", ("a", "b"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '{"images": [{"id": 1', "a.json cannot be read"),
        ("a.json", coco({"other.png": SCENES[0][1]}), "other.png: its image is not in the dataset"),
        ("0.txt", "0 50 40 20 20", "0.txt, line 1: its numbers are not shares"),
        ("0.xml", voc([("red", 5, 5, 5, 5)]), "the box has no area"),
        ("0.xml", voc(SCENES[0][1]), "three or more different images must have boxes"),
        ("a.json", [{"data": {"image": "0.png"}}], "or else boxes in COCO JSON"),
    ],
)
def test_labels_of_no_use_are_refused_with_the_cause(name, content, cause, root, read):
    each(root, "{at}.png")
    put(root / name, content)
    with pytest.raises(InputError, match=cause):
        read()


def test_the_command_counts_the_boxes_of_real_data(shared_data):
    report = json.loads(CliRunner().invoke(main, ["dataset", str(shared_data / "bccd.zip"), "--json"]).stdout)
    assert (report["images"], report["classes"]) == (364, {"Platelets": 361, "RBC": 4153, "WBC": 372})
    assert report["boxes"]["images"] == {"train": 205, "val": 87, "test": 72}
    assert [entry["reason"] for entry in report["skipped"]].count("the box has no area") == 2
