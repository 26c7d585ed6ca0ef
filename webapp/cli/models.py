"""Commands on one network or model file."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from search_engine.errors import InputError

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _print_json(content: dict[str, Any]) -> None:
    click.echo(json.dumps(content, indent=2))


@click.command()
@click.argument("network")
@as_json
def inspect(network: str, as_json: bool) -> None:
    """Count the cost of NETWORK: a preset, an architecture file or a bundle."""
    from search_engine.architecture.cost import count
    from search_engine.architecture.network import build_graph, outline
    from search_engine.export.networks import open_network

    architecture = open_network(network).architecture
    graph = build_graph(architecture)
    cost = count(graph.layers)
    if as_json:
        return _print_json({**cost._asdict(), "key": graph.key, "architecture": architecture.plain()})
    line = "{:9} {:46} {:>14} {:>12} {:>15}".format
    click.echo(line("", "", "Output", "Parameters", "MACs"))
    click.echo(line("Input", "", "×".join(map(str, graph.input.shape)), "", ""))
    for part in outline(architecture):
        design = part.design + (f" ×{part.layers}" if part.layers > 1 else "")
        click.echo(line(part.name, design, "×".join(map(str, part.shape)), f"{part.params:,}", f"{part.macs:,}"))
    return click.echo(line("Total", "", "", f"{cost.params:,}", f"{cost.macs:,}"))


@click.command()
@click.argument("network")
@click.option(
    "--format", "file_format", type=click.Choice(["onnx", "tflite", "safetensors"]), help="[default: by --out, or onnx]"
)
@click.option("--precision", type=click.Choice(["fp32", "fp16", "int8"]), default="fp32", show_default=True)
@click.option("--pretrained", is_flag=True, help="Give a preset its ImageNet weights.")
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="A dataset to calibrate and check int8 on.")
@click.option("--allow-loss", is_flag=True, help="Write an int8 file even if it fails its check.")
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path))
def export(
    network: str,
    file_format: str | None,
    precision: str,
    pretrained: bool,
    data: Path | None,
    allow_loss: bool,
    out: Path,
) -> None:
    """Write NETWORK as one self-contained model file, or as weights with an architecture file."""
    from search_engine.export.command import export_network

    file_format = file_format or {".tflite": "tflite", ".safetensors": "safetensors"}.get(out.suffix.lower(), "onnx")
    for note in export_network(network, file_format, precision, out, pretrained, data, allow_loss):
        click.echo(note, err=True)


@click.command()
@click.argument("bundle", type=click.Path(path_type=Path))
@click.argument("images", nargs=-1, required=True, type=click.Path())
@click.option("--min-score", type=click.FloatRange(0, 1), default=0, help="Leave out answers with a lower score.")
def predict(bundle: Path, images: tuple[str, ...], min_score: float) -> None:
    """Run BUNDLE on IMAGES, and print CSV: a row for each image, or for each box that a detector finds."""
    from search_engine.datasets.images import open_image
    from search_engine.export.bundle import Bundle
    from search_engine.reports.tables import write_rows
    from search_engine.standalone import Detector

    predictor, unread = Bundle(bundle).predictor(), []
    write_rows(sys.stdout, [("path", "label", "score", *("x1", "y1", "x2", "y2") * isinstance(predictor, Detector))])
    for name in images:
        try:
            with Path(name).open("rb") as file:
                answers = predictor.answers(open_image(file))
        except (InputError, OSError) as error:
            unread.append(f"{name}: {getattr(error, 'strerror', error)}")
        else:
            rows = [(name, label, round(score, 6), *box) for label, score, box in answers if score >= min_score]
            write_rows(sys.stdout, rows)
    if unread:
        raise InputError("\n".join(["Some images could not be read.", *unread]))
