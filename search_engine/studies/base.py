"""What every study is: settings that yield searches, one after another, and read their results."""

from abc import abstractmethod
from collections.abc import Generator, Iterator, Mapping
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from search_engine.architecture.network import build_graph
from search_engine.architecture.presets import PRESETS
from search_engine.architecture.spec import Architecture
from search_engine.datasets.dataset import DatasetInfo
from search_engine.detection.design import fit_to_data
from search_engine.errors import InputError
from search_engine.latency.spec import Target
from search_engine.reports.view import Row, SearchView
from search_engine.schema import Name, Spec
from search_engine.search.config import SearchConfig
from search_engine.search.setup import Setup
from search_engine.spaces.builtin import SPACES, builtin_space
from search_engine.spaces.factorised import FactorisedSpace
from search_engine.spaces.fixed import FixedSpace
from search_engine.studies.sections import Section
from search_engine.training.recipes import RecipeChanges

# Finished searches by their steps' names.
Done = Mapping[str, SearchView]
Steps = Iterator[tuple[str, SearchConfig]]
REFERENCE = "Timing the reference"
# Without it, chance would decide in which of the searches the reference itself is within the target.
_HEADROOM = 1.1
STAGE_SPACES = [name for name, space in SPACES.items() if isinstance(space.build((32, 32)), FactorisedSpace)]


def known_preset(name: str) -> str:
    if name not in PRESETS:
        raise ValueError(f"there is no preset {name!r}; choose from {', '.join(PRESETS)}")
    return name


def _preset_or_network(network: Any) -> Any:
    return known_preset(network) if isinstance(network, str) else network and Architecture.model_validate(network)


def _name_or_space(space: Any) -> Any:
    if isinstance(space, str) and space not in STAGE_SPACES:
        raise ValueError(f"this study needs a space of stages, such as {', '.join(STAGE_SPACES)}")
    return space if isinstance(space, str) else FactorisedSpace.model_validate(space)


Preset = Annotated[str, AfterValidator(known_preset), Field(json_schema_extra={"enum": list(PRESETS)})]
GivenNetwork = Annotated[Preset | Architecture, BeforeValidator(_preset_or_network)]
Network = Annotated[Preset | Architecture | None, BeforeValidator(_preset_or_network)]
StageSpaceOrName = Annotated[str | FactorisedSpace, BeforeValidator(_name_or_space)]
Epochs = Annotated[float, Field(gt=0, le=1000)]
TargetMs = Annotated[float | None, Field(gt=0, title="Target (ms)")]


def fitted_space(space: str | FactorisedSpace, data: DatasetInfo) -> FactorisedSpace:
    fitted = builtin_space(space, data.resolution) if isinstance(space, str) else space
    assert isinstance(fitted, FactorisedSpace)
    return fitted


def fitted_network(network: str | Architecture, data: DatasetInfo) -> Architecture:
    """With the data's classes. A preset's input shrinks to the images' size, as more pixels would show nothing new."""
    if isinstance(network, str):
        side = min(PRESETS[network].resolution[0], max(8, *data.resolution))
        network = PRESETS[network].replace(resolution=(side, side))
    return fit_to_data(network, data)


def recommended(view: SearchView, data: DatasetInfo) -> Architecture:
    if not view.recommended:
        raise InputError(f"There is no network to go on with. {view.state.message}")
    return Setup(view.config, data).architecture(view.recommended.choices)


class Run(NamedTuple):
    """One of a study's searches, as far as it has come. `search` is its id on the server."""

    search: int
    view: SearchView

    @property
    def networks(self) -> tuple[Architecture, ...]:
        space = self.view.config.space
        return space.networks if isinstance(space, FixedSpace) else ()

    def rows_of(self, networks: Mapping[str, Architecture]) -> list[tuple[str, Row]]:
        """The titles and rows of those that a list has reached. One row stands for all that build the same network."""
        rows = {build_graph(self.networks[row.choices[0]]).key: row for row in self.view.rows}
        return [(title, row) for title, network in networks.items() if (row := rows.get(build_graph(network).key))]


Runs = Mapping[str, Run]


class Study(Spec):
    # `study` has a default in each kind, but a request must give it.
    model_config = ConfigDict(json_schema_extra={"required": ["study"]})

    paper: ClassVar[str]
    title: ClassVar[str]
    # What it does, and what its paper found.
    summary: ClassVar[str]
    claim: ClassVar[str]

    study: str
    name: Name = ""
    seed: int = Field(default=0, ge=0, lt=2**31)
    measure_on: Target = Target()
    recipe: RecipeChanges = {}

    @abstractmethod
    def steps(self, data: DatasetInfo, done: Done) -> Steps:
        """Its searches by name. Each is asked for only when those before it are in `done`."""

    @abstractmethod
    def sections(self, runs: Runs) -> Iterator[Section]:
        """What the searches that have begun show so far."""

    @property
    def about(self) -> str:
        return f"{self.summary} Timed in {self.measure_on}."

    def next_step(self, data: DatasetInfo, done: Done) -> tuple[str, SearchConfig] | None:
        if data.boxes:
            raise InputError("A study needs images for classification, and these have boxes.", "dataset")
        return next((step for step in self.steps(data, done) if step[0] not in done), None)

    def shared_target(
        self, given_ms: float | None, space: FactorisedSpace, data: DatasetInfo, done: Done
    ) -> Generator[tuple[str, SearchConfig], None, float]:
        """One target for all its searches. With none given, a step of its own times the reference network."""
        if given_ms:
            return given_ms
        reference = space.architecture(space.reference.choices, data.channels, len(data.classes))
        yield REFERENCE, self.list_search({"Reference": reference}, {"train": False})
        return round(_HEADROOM * done[REFERENCE].rows[0].cost("latency_ms"), 6)

    def search(self, **settings: Any) -> SearchConfig:
        return SearchConfig.parse({"seed": self.seed, "measure_on": self.measure_on, "recipe": self.recipe, **settings})

    def list_search(
        self, networks: Mapping[str, Architecture], space: Mapping[str, Any] = {}, **settings: Any
    ) -> SearchConfig:
        """A search that times these networks and trains them alike. Equal networks keep the first of their titles."""
        distinct: dict[str, tuple[str, Architecture]] = {}
        for title, network in networks.items():
            distinct.setdefault(build_graph(network).key, (title, network))
        titles, kept = zip(*distinct.values(), strict=True)
        listed = {"kind": "fixed", "name": "listed", "take": "all", "networks": kept, "titles": titles, **space}
        return self.search(**{"space": listed, "trials": len(kept), "finalists": min(len(kept), 32), **settings})
