"""A search for a detector, from the command line: python -m benchmarks.detection bccd.zip

The shipped file is scored again by `archscout predict` on the original test images, with pycocotools.
"""

import argparse
import contextlib
import csv
import io
import json
import subprocess
import tempfile
import time
from pathlib import Path

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from search_engine.datasets.dataset import Dataset
from search_engine.datasets.importing import import_dataset
from search_engine.datasets.sources import open_files
from search_engine.detection.scenes import true_scene
from search_engine.store import FolderStore
from tests.support.server import ARCHSCOUT


def archscout(*words: object) -> str:
    return subprocess.run([ARCHSCOUT, *map(str, words)], check=True, stdout=subprocess.PIPE, text=True).stdout


def unpack_test_split(path: Path, folder: Path) -> COCO:
    """Writes the original test images, each under its number, and gives their boxes."""
    store, truth, annotations = FolderStore(folder / "store"), COCO(), []
    data = Dataset(import_dataset(path, store), store)
    indices = data.indices("test").tolist()
    with open_files(path, folder) as files:
        by_path = {file.path: file for file in files}
        for index in indices:
            (folder / str(index)).write_bytes(by_path[data.audit.paths[index]].read())
            for shown in true_scene(data, index).boxes:
                place = {"bbox": [*shown.box[:2], *shown.sides], "area": shown.sides[0] * shown.sides[1]}
                entry = {"image_id": index, "category_id": shown.number, "iscrowd": shown.kind == "crowd", **place}
                annotations.append({"id": len(annotations) + 1, **entry})
    categories = [{"id": number, "name": name} for number, name in enumerate(data.info.classes)]
    truth.dataset = {"images": [{"id": at} for at in indices], "categories": categories, "annotations": annotations}
    with contextlib.redirect_stdout(io.StringIO()):
        truth.createIndex()
    return truth


def score_outside(bundle: Path, truth: COCO, folder: Path) -> tuple[float, float]:
    numbers, results = {entry["name"]: number for number, entry in truth.cats.items()}, []
    for row in csv.DictReader(io.StringIO(archscout("predict", bundle, *(folder / str(at) for at in truth.imgs)))):
        x1, y1, x2, y2, score = (float(row[name]) for name in ("x1", "y1", "x2", "y2", "score"))
        box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "score": score}
        results.append({"image_id": int(Path(row["path"]).name), "category_id": numbers[row["label"]], **box})
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats[0], evaluation.stats[1]


def report(out: Path, truth: COCO, folder: Path) -> None:
    trials = [row for row in csv.DictReader((out / "trials.csv").read_text().splitlines()) if row["epochs"]]
    print(f"  {len(trials)} trials of {trials[0]['epochs']} epochs. The fronts, by torch:")
    for title, prefix in (("trial", ""), ("finalist", "final_")):
        best = -1.0
        for row in sorted((row for row in trials if row[f"{prefix}epochs"]), key=lambda row: float(row["latency_ms"])):
            val, test, ap50 = (float(row[prefix + name]) for name in ("val_accuracy", "test_accuracy", "test_ap50"))
            if val > best or int(row["recommended"]):
                design = f"{row['name']}, {row['width']}×{row['height']}, {row[f'{prefix}epochs']} epochs"
                scores = f"mAP {val:.3f} on validation and {test:.3f} on test, AP50 {ap50:.3f}"
                mark = ", recommended" * int(row["recommended"])
                print(f"  {title:8} {float(row['latency_ms']):.2f} ms, {scores}: {design}{mark}")
            best = max(best, val)
    latency_ms = json.loads(archscout("measure", out / "best", "--json"))["latency_ms"]
    print(
        "  The ONNX file: {:.2f} ms, mAP {:.3f}, AP50 {:.3f}".format(
            latency_ms, *score_outside(out / "best", truth, folder)
        )
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--target-ms", type=float, default=3)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the searches")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        truth = unpack_test_split(asked.data, folder := Path(scratch))
        for seed in asked.seeds:
            out, started = (asked.keep or folder) / f"seed-{seed}", time.monotonic()
            options = {"data": asked.data, "target-ms": asked.target_ms, "minutes": asked.minutes, "seed": seed}
            archscout("search", *(f"--{name}={value}" for name, value in options.items()), "--out", out)
            print(f"seed {seed}: {time.monotonic() - started:.0f} s")
            report(out, truth, folder)
