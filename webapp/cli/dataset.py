"""`archscout dataset`: read a dataset as a search would, and report on it."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from webapp.cli.models import as_json

_LISTED = 20


def _audit(path: Path) -> dict[str, Any]:
    from tqdm import tqdm

    from search_engine.datasets import findings
    from search_engine.datasets.dataset import SPLITS, Dataset
    from search_engine.datasets.importing import import_dataset
    from search_engine.store import FolderStore

    bar = tqdm(total=1, bar_format="Reading {percentage:3.0f}%|{bar:30}|", leave=False, disable=None)
    with tempfile.TemporaryDirectory(prefix="archscout-") as folder, bar:
        store = FolderStore(Path(folder))
        data = Dataset(import_dataset(path, store, lambda done: bar.update(done - bar.n)), store)
        info, audit = data.info, data.audit
        groups = {"duplicates": audit.duplicates, "conflicts": audit.conflicts, "leaks": audit.leaks}
        return {
            "task": info.task,
            "images": info.images,
            "classes": info.class_sizes,
            "skipped": [entry.plain() for entry in audit.skipped],
            "splits": {split: dict(zip(info.classes, info.counts[split], strict=True)) for split in SPLITS},
            **{name: [[audit.paths[at] for at in group] for group in found] for name, found in groups.items()},
            "imbalance": round(findings.imbalance(info), 2),
            "warnings": findings.warnings(data),
            "notes": list(audit.notes),
            **info.model_dump(
                mode="json", include={"key", "resolution", "channels", "mirror", "mirror_check", "boxes"}
            ),
            "mirror_evidence": findings.mirror_evidence(info),
        }


def _section(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield f"\n{title} ({len(lines):,})"
        yield from (f"  {line}" for line in lines[:_LISTED])
    if len(lines) > _LISTED:
        yield f"  and {len(lines) - _LISTED:,} more, which --json lists"


def _readable(report: dict[str, Any]) -> Iterator[str]:
    classes, (height, width) = report["classes"], report["resolution"]
    colour = "grey" if report["channels"] == 1 else "colour"
    held = f"with {sum(classes.values()):,} boxes " if report["boxes"] else ""
    named = "1 class" if len(classes) == 1 else f"{len(classes):,} classes"
    yield f"{report['images']:,} images {held}in {named}, kept at {width}×{height} px in {colour}.\n"
    line = "{:>9} {:>9} {:>9}  {}".format
    yield line("Train", "Val", "Test", "Class")
    for name in classes:
        yield line(*(f"{counts[name]:,}" for counts in report["splits"].values()), name)
    if boxes := report["boxes"]:
        yield line(*(f"{count:,}" for count in boxes["images"].values()), "(images)")
    yield f"\nMirroring is {'on' if report['mirror'] else 'off'}. {report['mirror_evidence']}"
    yield from _section("Warnings", report["warnings"])
    yield from _section("Notes", report["notes"])
    yield from _section("Skipped", [f"{entry['path']}: {entry['reason']}" for entry in report["skipped"]])
    for name in ("leaks", "conflicts", "duplicates"):
        groups = [" = ".join(group[:4] + ["…"] * (len(group) > 4)) for group in report[name]]
        yield from _section(name.capitalize(), groups)


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@as_json
def dataset(path: Path, as_json: bool) -> None:
    """Audit the dataset at PATH: class folders, a CSV of labels, an npz file, or COCO, VOC or YOLO boxes.

    Nothing is kept.
    """
    report = _audit(path)
    click.echo(json.dumps(report, indent=2) if as_json else "\n".join(_readable(report)))
