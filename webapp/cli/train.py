"""`archscout train`."""

from pathlib import Path

import click


@click.command()
@click.argument("network")
@click.option("--data", type=click.Path(path_type=Path), help="A folder or archive of images.  [default: the sample]")
@click.option("--epochs", type=float, default=20, show_default=True)
@click.option("--recipe", default="default", help="default, mnasnet, efficientnet, genet, or a file of settings.")
@click.option("--pretrained", is_flag=True, help="Start a preset from its ImageNet weights.")
@click.option("--afresh", is_flag=True, help="Do not start from a bundle's weights.")
@click.option("--teacher", type=click.Path(path_type=Path), help="A bundle to distil from.")
@click.option("--seed", type=int, default=2, show_default=True)
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder for the result."
)
def train(
    network: str, data: Path | None, recipe: str, pretrained: bool, teacher: Path | None, out: Path, **settings: object
) -> None:
    """Train NETWORK at length: a bundle, a preset or an architecture file.

    Run again with the same settings and --out, an interrupted training goes on.
    """
    from tqdm import tqdm

    from search_engine.datasets.dataset import SAMPLE_PATH
    from search_engine.local.training import Start, run_training
    from search_engine.schema import read_document
    from search_engine.training.spec import FurtherTraining

    asked = FurtherTraining.parse(
        {**settings, "recipe": read_document(Path(recipe)) if Path(recipe).is_file() else recipe}
    )
    with tqdm(
        total=1.0, bar_format="{percentage:3.0f}%|{bar:24}| {elapsed}, {remaining} left", delay=1, leave=False
    ) as bar:
        file = run_training(
            Start(network, pretrained, teacher), asked, data or SAMPLE_PATH, out, lambda done: bar.update(done - bar.n)
        )
    low, high = file.test.interval
    click.echo(f"{file.test.value:.1%} test accuracy ({low:.1%} to {high:.1%}), {file.measured.latency_ms:.3g} ms.")
    click.echo(f"Model: {out / 'best'}")
