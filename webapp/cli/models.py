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
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--threads", default=1, show_default=True, type=click.IntRange(1, 256))
@click.option("--batch", default=1, show_default=True, type=click.IntRange(1, 1024))
@as_json
def measure(file: Path, threads: int, batch: int, as_json: bool) -> None:
    """Time a model file, or a bundle's, on this machine."""
    from search_engine.agent.runtimes import UnusableModel
    from search_engine.agent.timing import time_model
    from search_engine.export.bundle import Bundle, is_bundle
    from search_engine.latency.spec import Measured, Target
    from search_engine.standalone import is_tflite

    content = Bundle(file).model() if is_bundle(file) else file.read_bytes()
    target = Target(runtime="litert" if is_tflite(content) else "onnxruntime", threads=threads, batch=batch)
    try:
        result = Measured(**time_model(content, target.plain(), thorough=True))
    except UnusableModel as error:
        raise InputError(f"{file}: {error}") from None
    # The precision is the file's own affair, and is not known for one from elsewhere.
    how = {**target.model_dump(exclude={"precision"}), "runtime_version": result.runtime_version}
    if as_json:
        figures = {"latency_ms": result.latency_ms, "p95_ms": result.p95_ms, "samples": len(result.samples_ms)}
        return _print_json(figures | how)
    setting = "{runtime} {runtime_version}, threads {threads}, batch {batch}".format(**how)
    return click.echo(
        f"{result.latency_ms:.4g} ms at the median, {result.p95_ms:.4g} ms at the 95th percentile ({setting})"
    )


@click.command()
@click.argument("bundle", type=click.Path(path_type=Path))
@click.argument("images", nargs=-1, required=True, type=click.Path())
def predict(bundle: Path, images: tuple[str, ...]) -> None:
    """Classify IMAGES with BUNDLE, and print CSV."""
    from search_engine.datasets.images import open_image
    from search_engine.export.bundle import Bundle
    from search_engine.reports.tables import write_rows

    classify, unread = Bundle(bundle).classifier(), []
    write_rows(sys.stdout, [("path", "label", "score")])
    for name in images:
        try:
            with Path(name).open("rb") as file:
                label, score = classify(open_image(file))[0]
        except (InputError, OSError) as error:
            unread.append(f"{name}: {getattr(error, 'strerror', error)}")
        else:
            write_rows(sys.stdout, [(name, label, round(score, 6))])
    if unread:
        raise InputError("\n".join(["Some images could not be read.", *unread]))
