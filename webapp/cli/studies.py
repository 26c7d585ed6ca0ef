"""`archscout study`, `scale` and `rank`."""

import json
from pathlib import Path
from typing import Any

import click

from search_engine.errors import InputError


def _describe(name: str | None) -> None:
    from search_engine.studies import STUDIES

    for key, kind in STUDIES.items():
        if name in (None, key):
            click.echo(f"{key:16} {kind.summary}")
    for key, field in STUDIES[name].model_fields.items() if name else ():
        if key != "study":
            default = json.dumps(field.default, default=dict, separators=(",", ":"))
            click.echo(f"  {key}={default}  {field.description or field.title or ''}".rstrip())


def _settings(name: str, changes: tuple[str, ...]) -> dict[str, Any]:
    """Paths are taken from the file's folder, or for a change from the current one."""
    from search_engine.architecture.presets import PRESETS
    from search_engine.export.networks import open_network
    from search_engine.schema import parse_document, read_document
    from search_engine.studies import STUDIES

    file = Path(name)
    settings: dict[str, Any] = read_document(file) if name not in STUDIES and file.is_file() else {"study": name}
    folders = dict.fromkeys(settings, file.parent)
    for change in changes:
        key, found, value = change.partition("=")
        if not found:
            raise InputError(f"A setting is given as KEY=VALUE, and not as {change!r}.")
        text = key in ("name", "network", "data")
        settings[key], folders[key] = value if text else parse_document(f"value: {value}", key)["value"], Path()
    if settings.get("data") is not None:
        settings["data"] = folders["data"] / Path(str(settings["data"])).expanduser()
    if isinstance(network := settings.get("network"), str) and network not in PRESETS:
        settings["network"] = open_network(str(folders["network"] / Path(network).expanduser())).architecture
    return settings


@click.command()
@click.argument("name", required=False)
@click.argument("changes", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--data", type=click.Path(path_type=Path), help="A folder or archive of images.  [default: the sample]")
@click.option("--trainers", type=click.IntRange(1, 256), help="Trainings at once.  [default: one a GPU, or one a core]")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="The folder for the results.")
@click.option("--settings", "describe", is_flag=True, help="List the study’s settings, and run nothing.")
def study(
    name: str | None,
    changes: tuple[str, ...],
    data: Path | None,
    trainers: int | None,
    out: Path | None,
    describe: bool,
) -> None:
    """Run one of the papers' studies with no server. NAME is a study or a file of settings; without it, list them.

    Run again with the same settings and --out, an interrupted study goes on.
    """
    from search_engine.datasets.dataset import SAMPLE_PATH
    from search_engine.local.studies import run_study
    from search_engine.reports.view import ACTIVITIES
    from search_engine.search.machine import Search
    from search_engine.studies import parse_study

    if not name:
        return _describe(None)
    settings = _settings(name, changes)
    named_data = settings.pop("data", None)
    spec, said = parse_study(settings), set()
    if describe:
        return _describe(spec.study)
    if not out:
        raise InputError("Give --out, the folder for the results.")

    def watch(step: str, search: Search, elapsed_s: float) -> None:
        done = sum(candidate.finished_s is not None for candidate in search.candidates)
        if (status := f"{step}: {ACTIVITIES[search.state.phase]}" + f", {done} trials done" * bool(done)) not in said:
            said.add(status)
            click.echo(status, err=True)

    try:
        sections = run_study(spec, data or named_data or SAMPLE_PATH, out, watch, trainers)
    except KeyboardInterrupt:
        raise InputError("Interrupted. The same command goes on from here.") from None
    return click.echo("\n\n".join([*(s.markdown() for s in sections), f"Report: {out / 'report.html'}"]))


@click.command()
@click.argument("network")
@click.option("--phi", type=float, help="The compound coefficient.  [default: 0]")
@click.option("--depth", type=float, help="A factor on top of phi’s, as are the next two.")
@click.option("--width", type=float)
@click.option("--resolution", type=float)
@click.option("--alpha", type=float, help="Phi’s base for depth.  [default: 1.2]")
@click.option("--beta", type=float, help="Its base for width.  [default: 1.1]")
@click.option("--gamma", type=float, help="Its base for resolution.  [default: 1.15]")
def scale(network: str, **options: float | None) -> None:
    """Print NETWORK, scaled, as an architecture file. It is a preset, an architecture file or a bundle."""
    from search_engine.architecture.cost import count
    from search_engine.architecture.network import build_graph
    from search_engine.export.networks import open_network
    from search_engine.studies.sliders import Sliders

    sliders = Sliders.parse({name: value for name, value in options.items() if value is not None})
    scaled = sliders.scaled(open_network(network).architecture)
    cost = count(build_graph(scaled).layers)
    click.echo(scaled.model_dump_json(indent=2))
    click.echo(f"{str(sliders.total).capitalize()}: {cost.params:,} parameters, {cost.macs:,} MACs.", err=True)


@click.command()
@click.argument("bundle", type=click.Path(path_type=Path))
@click.option("--html", is_flag=True, help="Print a page with the plot, in place of the table.")
def rank(bundle: Path, html: bool) -> None:
    """Show the intrinsic rank of each stage of BUNDLE's network."""
    from search_engine.export.bundle import Bundle
    from search_engine.studies.html import report_html
    from search_engine.studies.rank import intrinsic_rank

    opened = Bundle(bundle)
    section = intrinsic_rank(opened.architecture(), opened.weights())
    click.echo(report_html(bundle.name, "", [section]) if html else section.markdown())
