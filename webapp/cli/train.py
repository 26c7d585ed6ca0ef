"""`archscout train`."""

import re
from pathlib import Path
from typing import Any

import click


def _height_and_width(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"([0-9]{1,6})(?:[x×]([0-9]{1,6}))?", text.lower())):
        raise click.BadParameter("give one side, or a width and a height such as 320x240")
    return int(sides[2] or sides[1]), int(sides[1])


@click.command()
@click.argument("network")
@click.option("--data", type=click.Path(path_type=Path), help="A folder or archive of images.  [default: the sample]")
@click.option("--epochs", type=float, default=20, show_default=True)
@click.option("--recipe", default="default", help="default, mnasnet, efficientnet, genet, or a file of settings.")
@click.option("--pretrained", is_flag=True, help="Start a preset from its ImageNet weights.")
@click.option("--afresh", is_flag=True, help="Do not start from a bundle's weights.")
@click.option("--teacher", type=click.Path(path_type=Path), help="A bundle to distil from.")
@click.option(
    "--resolution", callback=_height_and_width, metavar="WxH", help="The input, in place of the network's own."
)
@click.option("--seed", type=int, default=2, show_default=True)
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder for the result."
)
def train(
    network: str, data: Path | None, recipe: str, pretrained: bool, teacher: Path | None, out: Path, **settings: Any
) -> None:
    """Train NETWORK at length: a bundle, a preset or an architecture file. On data with boxes, it becomes a detector.

    Run again with the same settings and --out, an interrupted training goes on.
    """
    from tqdm import tqdm

    from search_engine.datasets.dataset import SAMPLE_PATH
    from search_engine.detection.spec import AveragePrecision
    from search_engine.local.training import Start, run_training
    from search_engine.schema import read_document
    from search_engine.training.spec import FurtherTraining

    start = Start(network, pretrained, teacher, settings.pop("resolution"))
    asked = FurtherTraining.parse(
        {**settings, "recipe": read_document(Path(recipe)) if Path(recipe).is_file() else recipe}
    )
    with tqdm(
        total=1.0, bar_format="{percentage:3.0f}%|{bar:24}| {elapsed}, {remaining} left", delay=1, leave=False
    ) as bar:
        file = run_training(start, asked, data or SAMPLE_PATH, out, lambda done: bar.update(done - bar.n))
    low, high = file.test.interval
    score, latency = f"{file.test.value:.1%} test {{}} ({low:.1%} to {high:.1%})", f"{file.measured.latency_ms:.3g} ms"
    if isinstance(file.test, AveragePrecision):
        click.echo(f"{score.format('mAP')}, {file.test.ap50:.1%} at IoU 0.5, {latency} with decoding and without NMS.")
    else:
        click.echo(f"{score.format('accuracy')}, {latency}.")
    click.echo(f"Model: {out / 'best'}")
