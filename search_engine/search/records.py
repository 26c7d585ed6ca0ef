"""What a search knows: its small state, and a record for each network that it has looked at."""

from typing import Any, Literal

from pydantic import BaseModel

from search_engine.architecture.spec import Architecture
from search_engine.export.spec import Exported
from search_engine.jobs import Job
from search_engine.latency.spec import Measured
from search_engine.schema import Spec
from search_engine.spaces.base import Choices
from search_engine.strategies.reward import Cost
from search_engine.training.spec import Trained

Phase = Literal["survey", "explore", "confirm", "final", "done", "failed"]
Step = Literal["measure", "pace", "primer", "trial", "rung", "final", "export"]


class Candidate(Spec):
    """A network in a search. It is a trial once a training of it has begun, which gives it its `trial_number`.

    `label` names a baseline. `wanted` says that it is to be trained if its cost allows. `finished_s` is when its
    trial ended, on the search's clock. A `primer` is a training made before the trials, for them to start from: its
    weights are their `start_weights`. `promoted` has the rungs above the trial, each counted from the trial's start.
    """

    number: int
    choices: Choices
    architecture: Architecture
    key: str
    params: int
    macs: int
    label: str = ""
    title: str = ""
    wanted: bool = True
    latency_ms: float | None = None
    measured: Measured | None = None
    confirmed: bool = False
    # The bundle whose repaired file was last sent to be timed.
    timed_bundle: str = ""
    primer: Trained | None = None
    start_weights: str | None = None
    trial_number: int | None = None
    trial: Trained | None = None
    promoted: tuple[Trained, ...] = ()
    final: Trained | None = None
    exported: Exported | None = None
    finished_s: float | None = None
    error: str = ""

    def cost(self, cost: Cost) -> float:
        value: float | None = getattr(self, cost)
        return float("inf") if value is None else value

    @property
    def rungs(self) -> tuple[Trained, ...]:
        return (self.trial, *self.promoted) if self.trial else ()

    @property
    def can_go_on(self) -> bool:
        """Whether it has a trial whose weights are still kept."""
        return bool(self.trial and self.trial.weights and not self.error)

    @property
    def trained(self) -> Trained | None:
        """The training that its scores and files are of."""
        return self.final or self.trial

    @property
    def name(self) -> str:
        numbered = f"Trial {self.trial_number}" if self.trial_number else f"Network {self.number}"
        return self.label or self.title or numbered


class Task(Spec):
    """A job and its place in the search. `deadline_s` is on the search's clock."""

    id: int
    step: Step
    candidate: int
    job: Job
    deadline_s: float | None = None


class Rung(Spec):
    """`tau` is Kendall's, between this rung's scores and the next one's, over the networks that `went_on`.

    A first rung that was `dropped` predicted too little, so that no trial stops there.
    """

    epochs: float
    networks: int
    went_on: int
    tau: float | None
    dropped: bool = False


class SearchState(BaseModel):
    """`target` is the user's or the reference network's. `finalists` and `recommended` are candidates' numbers.

    `latency_error` is the 90th percentile of the latency predictor's relative error on networks that it had not seen.
    """

    format: Literal[1] = 1
    phase: Phase = "survey"
    open_tasks: dict[int, Task] = {}
    tasks_made: int = 0
    strategy: dict[str, Any] = {}
    target: float | None = None
    reachable: tuple[float, float] | None = None
    seconds_per_work: float | None = None
    trial_epochs: float | None = None
    final_epochs: float | None = None
    in_rungs: bool = False
    first_rung_in_doubt: bool = False
    # The rung that the finalists come from, counted from zero.
    top_rung: int = 0
    rungs: list[Rung] = []
    latency_error: float | None = None
    # For each decision, the chance that the strategy gives each option, if it keeps such chances.
    probabilities: list[list[float]] = []
    # Set by an extension, in place of the usual share of the time.
    explore_until_s: float | None = None
    final_began_s: float = 0
    final_took_s: float = 0
    exhausted: bool = False
    # LLR-NAS's candidates for the MasterNet with their primers' accuracies, and the one that it chose.
    masters: dict[int, float | None] = {}
    master: int | None = None
    # Trials that exploring puts forward as finalists, and what a reader of the result should be warned of.
    favourites: list[int] = []
    caveats: list[str] = []
    finalists: list[int] = []
    recommended: int | None = None
    message: str = ""
    # A built-in space to offer, when this one could not be trained.
    other_space: str = ""
