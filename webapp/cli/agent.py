"""Commands that time models on this machine."""

import json
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from search_engine.errors import InputError


@click.command()
@click.argument("server")
def agent(server: str) -> None:
    """Time models for the server at the URL SERVER. The host's token is in ARCHSCOUT_TOKEN."""
    from search_engine.agent.command import serve

    serve(server)


@click.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--provider", default="cpu", show_default=True, help="For ONNX also cuda, tensorrt, coreml or openvino.")
@click.option("--threads", default=1, show_default=True, type=click.IntRange(1, 256))
@click.option("--batch", default=1, show_default=True, type=click.IntRange(1, 1024))
@click.option("--memory", is_flag=True, help="Also give the peak memory.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def measure(file: Path, memory: bool, as_json: bool, **options: Any) -> None:
    """Time a model file, or a bundle's, on this machine."""
    from search_engine.agent.timer import Timer
    from search_engine.export.bundle import Bundle, is_bundle
    from search_engine.latency.own_files import runtime_for
    from search_engine.latency.spec import Measured, Target

    content = Bundle(file).model() if is_bundle(file) else file.read_bytes()
    try:
        target = Target.parse({"runtime": runtime_for(content), **options})
    except InputError as error:
        raise InputError(f"{file}: cannot run this model. {error}") from None
    with closing(Timer()) as timer:
        answer = timer.measure(content, {"target": target.plain(), "thorough": True, "memory": memory})
    if "error" in answer:
        raise InputError(f"{file}: {answer['error']}")
    result = Measured.parse(answer)
    # The precision is the file's own affair, and is not known for one from elsewhere.
    how = {**target.model_dump(exclude={"precision"}), "runtime_version": result.runtime_version}
    if result.conditions and result.conditions.disturbed:
        click.echo("The machine stayed busy or throttled, so this may be slower than the model is.", err=True)
    if as_json:
        figures = {name: getattr(result, name) for name in ("latency_ms", "median_ms", "p95_ms")}
        more = result.model_dump(include={"conditions", "peak_memory_mb"})
        return click.echo(json.dumps({**figures, "samples": len(result.samples_ms), **how, **more}, indent=2))
    setting = "{runtime} {runtime_version} on {provider}, threads {threads}, batch {batch}".format(**how)
    return click.echo(
        f"{result.latency_ms:.4g} ms; of all runs, {result.median_ms:.4g} ms at the median and {result.p95_ms:.4g} ms "
        f"at the 95th percentile ({setting})" + (f"; peak memory {result.peak_memory_mb:g} MB" if memory else "")
    )
