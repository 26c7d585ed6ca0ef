"""`archscout search`."""

from pathlib import Path
from typing import Any

import click

from search_engine.errors import InputError

# Python starts before the clock does, and ends after it.
_START_UP_S = 0.5


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _settings(file: Path | None, target_ms: float | None, options: dict[str, Any]) -> dict[str, Any]:
    """The file's settings, overridden by the options."""
    from search_engine.schema import read_document

    settings = read_document(file) if file else {}
    if settings.pop("host", None) is not None:
        raise InputError(f"{file} names a host, which only a server has. Remove `host` to time on this machine.")
    if file and settings.get("data") is not None:
        settings["data"] = file.parent / Path(str(settings["data"])).expanduser()
    reward = {} if target_ms is None else {"cost": "latency_ms", "target": target_ms}
    runtime = {"onnx": "onnxruntime", "tflite": "litert"}.get(options.pop("file_format"))
    for part, changes in (
        ("reward", reward),
        ("measure_on", {"runtime": runtime, "precision": options.pop("precision")}),
    ):
        if isinstance(given := settings.get(part) or {}, dict):
            settings[part] = given | _given(changes)
    settings |= _given(options)
    return settings


@click.command()
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--data", type=click.Path(path_type=Path), help="A folder or archive of images.  [default: the sample]")
@click.option("--space", help="A built-in space.  [default: one that suits the data]")
@click.option("--strategy", help="auto, ppo, evolution, random or llr.  [default: auto]")
@click.option("--target-ms", type=float, help="The latency budget.  [default: the reference network's latency]")
@click.option(
    "--format", "file_format", type=click.Choice(["onnx", "tflite"]), help="The file to ship.  [default: onnx]"
)
@click.option("--precision", type=click.Choice(["fp32", "fp16", "int8"]), help="Its precision.  [default: fp32]")
@click.option("--minutes", type=float, help="Time for the whole job.  [default: 5, unless --trials is given]")
@click.option("--trials", type=int, help="The most networks to train.")
@click.option("--anchors", type=click.Choice(["fitted", "paper"]), help="A detector's.  [default: fitted]")
@click.option("--seed", type=int)
@click.option("--trainers", type=click.IntRange(1, 256), help="Trainings at once.  [default: one a GPU, or one a core]")
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder for the results."
)
@click.pass_obj
def search(
    started: float, file: Path | None, target_ms: float | None, trainers: int | None, out: Path, **options: Any
) -> None:
    """Run a search with no server. FILE holds settings as YAML or JSON.

    Run again with the same settings and --out, an interrupted search goes on.
    """
    from tqdm import tqdm

    from search_engine.datasets.dataset import SAMPLE_PATH
    from search_engine.local.runner import run_search
    from search_engine.reports.view import ACTIVITIES, share_done
    from search_engine.search.config import SearchConfig
    from search_engine.search.machine import Search

    settings = _settings(file, target_ms, options)
    data = settings.pop("data", None) or SAMPLE_PATH
    config = SearchConfig.parse(settings)
    if config.backbone_weights:
        raise InputError("backbone_weights names a file of a server. Give that model's bundle to `archscout train`.")
    layout = "{percentage:3.0f}%|{bar:24}| {elapsed}{desc}"
    with tqdm(total=1.0, bar_format=layout, delay=0.01, mininterval=0, miniters=0, leave=False) as bar:

        def watch(search: Search, elapsed_s: float) -> None:
            done = sum(candidate.finished_s is not None for candidate in search.candidates)
            status = f"  {ACTIVITIES[search.state.phase]}, {done} trials done"
            # A log file gets a line for each change, not for each second.
            if bar.fp.isatty() or status != bar.desc:
                bar.set_description_str(status, refresh=False)
                bar.update(share_done(config, search.state, done, elapsed_s) - bar.n)

        try:
            view = run_search(config, data, out, watch, started - _START_UP_S, trainers)
        except KeyboardInterrupt:
            raise InputError("Interrupted. The same command goes on from here.") from None
    if view.state.phase == "done" and not view.trials:  # a list that is only timed
        for row in view.rows:
            click.echo(f"{row.name}: {row.error or f'{row.latency_ms:.3g} ms'}")
        return
    if view.state.phase == "failed" or not view.recommended:
        raise InputError(f"{view.state.message} The trials are in {out / 'trials.csv'}.")
    click.echo(f"{view.conclusion()}\nModel:  {out / 'best'}\nReport: {out / 'report.html'}")
