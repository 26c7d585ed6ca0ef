"""Training, scoring and shipping a detector."""

import csv
import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from search_engine.architecture.network import build_graph
from search_engine.architecture.presets import PRESETS
from search_engine.architecture.spec import Detector
from search_engine.datasets.boxes import Boxes, ImageBoxes
from search_engine.datasets.dataset import Dataset
from search_engine.datasets.importing import import_dataset
from search_engine.detection.augment import reframe
from search_engine.detection.design import fit_to_data
from search_engine.detection.learning import BACKGROUND, IGNORED, detection_loss, match
from search_engine.detection.scoring import Evaluation
from search_engine.export.exporting import export
from search_engine.export.spec import ExportJob
from search_engine.jobs import RESULT
from search_engine.latency.spec import Target
from search_engine.reports.differences import paired_difference
from search_engine.search.config import SearchConfig
from search_engine.search.setup import Setup
from search_engine.spaces.builtin import SPACES
from search_engine.standalone import overlaps
from search_engine.store import FolderStore
from search_engine.training.loop import train
from search_engine.training.recipes import default_recipe
from search_engine.training.spec import TrainJob
from search_engine.workplace import Workplace
from tests.support.scenes import BACKBONE, COLOURS, put, scene, voc, write_scenes
from webapp.cli import main


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"), 160)


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    return Workplace(FolderStore(tmp_path_factory.mktemp("store")), "job")


@pytest.fixture(scope="module")
def info(folder, place):
    return import_dataset(folder, place.store)


@pytest.fixture(scope="module")
def job(info):
    return TrainJob(architecture=fit_to_data(BACKBONE, info), data=info, recipe=default_recipe(info), epochs=15)


@pytest.fixture(scope="module")
def trained(job, place):
    return train(job, place)


def exported(job, trained, place, **target):
    asked = ExportJob(
        architecture=job.architecture, data=job.data, trained=trained, target=Target(**target), latency_ms=None
    )
    return export(asked, Workplace(place.store, "-".join(["export", *target.values()])))


@pytest.fixture(scope="module")
def bundle(job, trained, place, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    zipfile.ZipFile(place.store.path(exported(job, trained, place).bundle)).extractall(folder)
    return folder


def archscout(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def noisy_detections(seed, images=60):
    """Made-up true boxes of every size with some crowds, and a fair detector's answers to them."""
    random, each = np.random.default_rng(seed), 6
    near = random.uniform(0, 0.6, (images, each, 2))
    corners = np.concatenate([near, near + random.uniform(0.15, 0.6, (images, each, 1)) ** 2], 2).astype(np.float32)
    labels = random.integers(0, 2, (images, each))
    crowd, sizes = random.random(images * each) < 0.1, random.integers(300, 700, (images, 2))
    boxes = Boxes(corners.reshape(-1, 4), labels.ravel(), crowd, np.arange(images + 1) * each, sizes)
    guesses = np.tile(corners, (1, 3, 1)) + random.normal(0, 0.004, (images, 3 * each, 4))
    scores = random.random((images, 3 * each)) * (random.random((images, 3 * each)) < 0.7)
    return boxes, np.dstack([np.tile(labels, 3), scores, guesses]).astype(np.float32)


def evaluated(info, place, boxes, found):
    data = Dataset(info, place.store)
    data.boxes = boxes
    return Evaluation(data, np.arange(len(found)), found)


def test_the_scores_are_those_of_cocos_own_code(info, place):
    boxes, found = noisy_detections(0)

    def entry(image, label, corners):
        x1, y1, x2, y2 = (corners * np.tile(boxes.sizes[image], 2)).tolist()
        box = [x1, y1, x2 - x1, y2 - y1]
        return {"image_id": int(image), "category_id": int(label), "bbox": box, "area": box[2] * box[3]}

    truth, rows = COCO(), zip(boxes.images, boxes.box_labels, boxes.corners, strict=True)
    truth.dataset = {
        "images": [{"id": at} for at in range(len(found))],
        "categories": [{"id": 0}, {"id": 1}],
        "annotations": [{**entry(*row), "id": at + 1, "iscrowd": boxes.crowd[at]} for at, row in enumerate(rows)],
    }
    truth.createIndex()
    results = [{**entry(at, row[0], row[2:]), "score": row[1]} for at, own in enumerate(found) for row in own if row[1]]
    reference = COCOeval(truth, truth.loadRes(results), "bbox")
    reference.evaluate(), reference.accumulate(), reference.summarize()
    score = evaluated(info, place, boxes, found).summary()
    figures = [score.value, score.ap50, score.ap75, score.small, score.medium, score.large]
    assert figures == pytest.approx(reference.stats[:6], abs=1e-4) and min(figures) > 0.1
    assert score.by_class == pytest.approx(reference.eval["precision"][..., 0, -1].mean((0, 1)), abs=1e-4)


def test_the_interval_is_as_wide_as_the_spread_between_test_sets(info, place):
    evaluations = [evaluated(info, place, *noisy_detections(seed)) for seed in range(30)]
    low, high = evaluations[0].summary().interval
    assert (high - low) / 2 == pytest.approx(1.96 * np.std([one.value for one in evaluations]), rel=0.35)


def test_a_detector_that_finds_nothing_scores_nothing(info, place):
    boxes, found = noisy_detections(0)
    score = evaluated(info, place, boxes, found * 0).summary()
    assert (score.value, score.interval, score.by_class) == (0, (0, 0), (0, 0))


def test_augmentation_moves_each_box_with_its_pixels(info, place):
    data, random, canvas = (
        Dataset(info, place.store),
        np.random.default_rng(0),
        torch.empty(96, 64, 3, dtype=torch.uint8),
    )
    fits = []
    for index in range(60):
        moved = reframe(data.pixels[index], data.boxes.of(index), canvas, 2, True, random)
        for corners, label in zip(moved.corners[~moved.crowd], moved.labels[~moved.crowd], strict=True):
            rows, columns = np.nonzero(np.abs(canvas.numpy() - np.array(COLOURS[info.classes[label]])).max(2) < 45)
            fits.append(
                np.abs(corners * [64, 96, 64, 96] - [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
            )
    assert len(fits) > 80 and np.max(fits) < 1.6


def test_every_box_gets_an_anchor_and_a_crowd_teaches_nothing():
    anchors = np.array([[x / 10, 0, x / 10 + 0.1, 1] for x in range(10)], np.float32).T
    corners = np.array([[0, 0, 0.12, 1], [0.14, 0.4, 0.15, 0.41], [0.7, 0, 1, 1]], np.float32)
    labels, wanted = match(ImageBoxes(corners, np.array([0, 1, 0]), np.array([False, False, True])), anchors)
    assert labels[:2].tolist() == [0, 1] and labels[4:].tolist() == [BACKGROUND] * 3 + [IGNORED] * 3
    np.testing.assert_equal(wanted[:, :2].T, corners[:2])


def test_only_the_hardest_background_is_learned_from():
    labels, corners = torch.full((1, 50), BACKGROUND), torch.tensor([0.0, 0, 1, 1]).view(1, 4, 1).expand(1, 4, 50)
    labels[0, :4], labels[0, 49] = 0, IGNORED
    outputs = torch.cat([corners, torch.linspace(-3, 3, 50).view(1, 1, 50)], 1).requires_grad_()
    detection_loss(outputs, labels, corners).backward()
    assert outputs.grad[0, 4].sign().tolist() == [-1] * 4 + [0] * 33 + [1] * 12 + [0]


def test_anchors_go_on_the_maps_that_suit_their_size(info):
    def strides(*sides):
        data = info.replace(boxes=info.boxes.replace(shapes=[(side, side) for side in sides]))
        graph = build_graph(fit_to_data(PRESETS["mobilenet-v2"].replace(resolution=(512, 512)), data))
        heads = [graph.by_name[name] for name in graph.layers[-1].inputs]
        return {512 // head.shape.height: anchors for head, anchors in zip(heads, graph.anchors, strict=False)}

    assert strides(0.02, 0.2, 0.9) == {8: ((0.02, 0.02),), 32: ((0.2, 0.2),), 64: ((0.9, 0.9),)}
    assert list(strides(0.02)) == [8, 32]


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("anchors", ["fitted", "paper"])
def test_every_space_gives_detectors_even_for_one_class(space, anchors, info):
    data = info.replace(classes=["red"], counts=dict.fromkeys(info.counts, (9,)), resolution=(360, 640))
    setup = Setup(SearchConfig(space=space, anchors=anchors), data)
    networks = list(map(setup.architecture, [setup.space.reference.choices, *setup.space.extremes()]))
    assert networks[0].resolution == (192, 336)
    assert {build_graph(network).layers[-1].shape.channels for network in networks} == {4 + 1}
    assert (networks[0].detector == Detector()) == (anchors == "paper")


def test_it_learns_and_its_result_survives_storage(trained):
    assert trained.test.ap50 > 0.9 and trained.test.interval[0] < trained.test.value < trained.test.interval[1]
    assert RESULT.validate_json(trained.model_dump_json()) == trained


@pytest.mark.parametrize("runtime", ["onnxruntime", "litert"])
@pytest.mark.parametrize(("precision", "leeway"), [("fp32", 0.002), ("int8", 0.04)])
def test_files_keep_the_map_in_their_own_runtimes(runtime, precision, leeway, job, trained, place):
    file = exported(job, trained, place, runtime=runtime, precision=precision)
    assert file.test.value == pytest.approx(trained.test.value, abs=leeway) and file.agreement > 0.95
    assert file.faithful == (trained.val.value - file.val.value <= 0.01)


def test_the_command_and_the_script_give_boxes_in_the_upright_originals_pixels(bundle, tmp_path):
    (image, boxes), exif = scene(1000), Image.Exif()
    exif[0x0112] = 6
    image.resize((600, 560)).transpose(Image.Transpose.ROTATE_90).save(photo := tmp_path / "photo.jpg", exif=exif)
    rows = list(csv.reader(io.StringIO(archscout("predict", bundle, photo).stdout)))
    assert rows[0] == ["path", "label", "score", "x1", "y1", "x2", "y2"]
    for label, *box in boxes:
        best = next(np.array(row[3:], float) for row in rows if row[1] == label)
        assert overlaps(best, np.multiply(box, [5, 7, 5, 7])) > 0.6
    Image.new("F", (9, 9), 0.5).save(floats := tmp_path / "floats.tif")
    script = subprocess.run(
        [sys.executable, "-I", bundle / "predict.py", floats, photo], capture_output=True, text=True
    )
    assert [line.split("\t")[3:] for line in script.stdout.splitlines()] == [row[3:] for row in rows[1:]]
    assert script.returncode == 1 and "floats.tif: floating-point pixels" in script.stderr
    about = json.loads((bundle / "model.json").read_text())
    assert about["task"] == "detection" and "not resizing or non-maximum suppression" in about["latency_covers"]


def test_a_bundle_is_quantised_later_and_checked_by_its_map(bundle, folder, tmp_path):
    command = ("export", bundle, "--precision", "int8", "--allow-loss", "--out", tmp_path / "model.tflite")
    assert "validation mAP changes by" in archscout(*command, "--data", folder).stderr
    assert "the bundle's ranges" in archscout(*command).stderr


def test_a_classifiers_bundle_and_a_detectors_swap_tasks(bundle, shapes, folder, tmp_path):
    result = archscout("train", bundle, "--data", shapes, "--epochs", 0.1, "--out", tmp_path / "classifier")
    assert "test accuracy" in result.stdout
    more = ("--epochs", 0.1, "--resolution", "40x24", "--out", tmp_path / "detector")
    assert "test mAP" in archscout("train", tmp_path / "classifier/best", "--data", folder, *more).stdout
    network = json.loads(archscout("inspect", tmp_path / "detector/best", "--json").stdout)["architecture"]
    assert network["resolution"] == [24, 40] and network["detector"]["anchors"]
    assert json.loads(archscout("inspect", "mnasnet-a1-ssdlite", "--json").stdout)["params"] == 4_912_181


def test_a_few_grey_images_of_one_class_train_a_colour_network(tmp_path):
    for at in range(5):
        image, boxes = scene(at, (40, 90))
        put(tmp_path / f"data/{at}.png", image.convert("L"))
        put(tmp_path / f"data/{at}.xml", voc(boxes[:1], size=image.size))
    network = put(tmp_path / "network.json", BACKBONE.replace(detector={"anchors": [[(0.4, 0.3)]] * 2}).plain())
    result = archscout("train", network, "--data", tmp_path / "data", "--epochs", 3, "--out", tmp_path / "out")
    assert "test mAP" in result.stdout
    assert json.loads((tmp_path / "out/best/model.json").read_text())["labels"] == ["red"]


def test_the_paired_test_tells_a_real_difference_from_none(job, trained, info, place):
    poor = train(job.replace(epochs=0.5), Workplace(place.store, "poor"))
    real, none = (paired_difference(first, trained, info, place.store) for first in (poor, trained))
    assert real.p_value < 0.001 and real.gained > real.lost and real.points > 20
    assert none == (0, 0, 0, 1)
