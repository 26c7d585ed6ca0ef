"""The `archscout` command. Each command imports what it needs when it runs, so that the help comes at once."""

import time
from typing import Any

import click

from search_engine.errors import InputError
from webapp.cli import agent, dataset, models, search, server, studies, train


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        context.obj = time.monotonic()  # a search's minutes count from here
        try:
            return super().invoke(context)
        except InputError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(
                f"{error.filename}: {error.strerror}" if error.filename else str(error)
            ) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="archscout")
def main() -> None:
    """Find the most accurate network for your images within a measured latency budget."""


for command in (
    *(server.worker, server.backup, server.restore),
    *(server.up, server.token, server.link, server.manage, dataset.dataset, search.search, train.train),
    *(models.inspect, models.export, agent.agent, agent.measure, models.predict),
    *(studies.study, studies.scale, studies.rank),
):
    main.add_command(command)
