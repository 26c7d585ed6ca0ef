"""GENet's search, with what it learned, beside other strategies."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from search_engine.datasets.dataset import DatasetInfo
from search_engine.reports.llr import Lessons, gradients_figure, predictions_figure
from search_engine.search.config import LEAST_MINUTES, MOST_MINUTES
from search_engine.spaces.papers import around
from search_engine.studies.base import (
    Done,
    Network,
    Run,
    Runs,
    StageSpaceOrName,
    Steps,
    Study,
    TargetMs,
    fitted_network,
    fitted_space,
)
from search_engine.studies.searches import comparison
from search_engine.studies.sections import Line, Section, columns


def llr_sections(run: Run) -> Iterator[Section]:
    """For any search with the strategy `llr`."""
    search, view = run
    if not (lessons := Lessons.of(view)):
        return
    noise, caveats = lessons.fit.noise, lessons.fit.caveats()
    scatter = (
        [f"Variants scatter by {100 * noise:.2f} points around the fit; the whiskers are standard errors."]
        if noise
        else []
    )
    yield Section(
        title="Pseudo-gradients",
        finding=" ".join(["What each change to one super-block does to the MasterNet.", *scatter, *caveats]),
        figure=gradients_figure(view),
        columns=columns("Super-block", "Change", ("Variants", ","), ("Points", "+.2f"), ("Standard error", ".2f")),
        lines=tuple(Line(cells=gradient) for gradient in lessons.gradients),
    )
    misses = [real - predicted for _, predicted, real in lessons.predictions()["Selected"]]
    said = (
        f"The {len(misses)} selected at the MasterNet’s resolution, which the fit had not seen, are off by "
        f"{np.abs(misses).mean():.1f} points on average. "
        if misses
        else ""
    )
    yield Section(
        title="Predicted against real accuracy",
        finding=f"{said}The fit has no term for the resolution. The table has each budget’s winner at each resolution.",
        figure=predictions_figure(view, search),
        columns=columns(
            "Winner",
            "Budget",
            "Input",
            ("Latency (ms)", "#.3g"),
            ("Predicted (%)", ".1f"),
            ("Real (%)", ".1f"),
            ("As a finalist (%)", ".1f"),
        ),
        lines=tuple(
            Line(
                cells=(
                    *(row.name, view.reward.show(winner.budget), "{}×{}".format(*row.resolution), row.latency_ms),
                    *(
                        100 * winner.predicted,
                        *(score and 100 * score.val_accuracy for score in (row.trial, row.final)),
                    ),
                ),
                search=search,
                number=row.number,
            )
            for winner in lessons.winners
            for row in [lessons.rows[winner.choices]]
        ),
    )
    rows = {row.number: row for row in view.rows}
    yield Section(
        title="MasterNet selection",
        finding=f"Every trial starts from the weights of the chosen network: {'; '.join(lessons.master.stages)}.",
        columns=columns("Candidate", "Design", ("Latency (ms)", "#.3g"), ("Validation (%)", ".1f")),
        lines=tuple(
            Line(
                cells=(
                    row.name + " (chosen)" * (row is lessons.master),
                    "; ".join(row.stages),
                    row.latency_ms,
                    100 * accuracy,
                ),
                search=search,
                number=number,
            )
            for number, accuracy in view.state.masters.items()
            for row in [rows[number]]
            if accuracy is not None
        ),
    )


class LlrNas(Study):
    paper, title = "GENet", "LLR-NAS"
    summary = "Choose a MasterNet, vary one super-block at a time, fit pseudo-gradients, and train the winners."
    claim = "A linear fit to nine variants of each super-block is enough to design networks for several latencies."

    study: Literal["llr"] = "llr"
    space: StageSpaceOrName = "genet-tiny"
    network: Network = Field(
        default=None, title="Your own MasterNet", description="The space is then the paper’s ranges around it."
    )
    target_ms: TargetMs = Field(default=None, description="Without one, a tenth over the reference’s latency.")
    minutes: float = Field(default=5, ge=LEAST_MINUTES, le=MOST_MINUTES, description="For each search.")
    masters: int = Field(default=3, ge=1, le=32, title="MasterNet candidates")
    variants: int = Field(default=9, ge=1, le=200, description="For each super-block.")
    fit: Literal["pooled", "paper"] = Field(default="pooled", description="The paper’s has two slopes for each type.")
    against: tuple[Literal["auto", "random", "evolution", "ppo"], ...] = Field(
        default=(), max_length=4, title="Compare at equal time with"
    )

    def steps(self, data: DatasetInfo, done: Done) -> Steps:
        space = around(fitted_network(self.network, data)) if self.network else fitted_space(self.space, data)
        settings = {"masters": 1 if self.network else self.masters, "variants": self.variants, "fit": self.fit}
        target_ms = yield from self.shared_target(self.target_ms, space, data, done)
        config = self.search(space=space, minutes=self.minutes, reward={"target": target_ms})
        yield "llr", config.replace(strategy="llr", llr=settings)
        for strategy in dict.fromkeys(self.against):
            yield strategy, config.replace(strategy=strategy)

    def sections(self, runs: Runs) -> Iterator[Section]:
        if "llr" in runs:
            yield from llr_sections(runs["llr"])
        compared = comparison(runs, title="At equal time" if self.against else "The search")
        note = " Each search fits its lengths to the time, so only the recommended models compare." * bool(self.against)
        yield compared.replace(finding=compared.finding + note)
