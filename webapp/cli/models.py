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
@click.option("--format", "file_format", type=click.Choice(["onnx"]), default="onnx", show_default=True)
@click.option("--precision", type=click.Choice(["fp32"]), default="fp32", show_default=True)
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path))
def export(network: str, file_format: str, precision: str, out: Path) -> None:
    """Write NETWORK as one self-contained model file."""
    from search_engine.export.files import model_file
    from search_engine.export.networks import open_network
    from search_engine.store import replacing

    opened = open_network(network)
    content = model_file(opened.architecture, opened.bundle.weights() if opened.bundle else None)
    with replacing(out) as path:
        path.write_bytes(content)
    if not opened.bundle:
        click.echo(f"{out} has untrained weights: it can be timed, but classifies nothing.", err=True)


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

    target = Target(threads=threads, batch=batch)
    content = Bundle(file).model() if is_bundle(file) else file.read_bytes()
    try:
        result = Measured(**time_model(content, target.plain(), thorough=True))
    except UnusableModel as error:
        raise InputError(f"{file}: {error}") from None
    if as_json:
        figures = {"latency_ms": result.latency_ms, "p95_ms": result.p95_ms, "samples": len(result.samples_ms)}
        return _print_json({**figures, **target.plain(), "runtime_version": result.runtime_version})
    return click.echo(
        f"{result.latency_ms:.4g} ms at the median, {result.p95_ms:.4g} ms at the 95th percentile ({target})"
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
