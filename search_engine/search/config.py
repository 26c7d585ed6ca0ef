"""A search's settings: what a search file, the form and the API all fill in."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator, model_validator

from search_engine.detection.design import Anchors
from search_engine.latency.spec import Target
from search_engine.schema import Name, Spec
from search_engine.spaces.builtin import AUTO, Space, check_space_name, parse_space
from search_engine.strategies import STRATEGIES
from search_engine.strategies.pseudo_gradients import LlrSettings
from search_engine.strategies.reward import Reward
from search_engine.training.recipes import RecipeChanges

DEFAULT_MINUTES = 5.0
LEAST_MINUTES, MOST_MINUTES = 0.25, 60 * 24 * 90
MOST_TRIALS = 100_000
# An int8 file also has a scale and a bias for each channel.
_BYTES_A_WEIGHT, _FILE_OVERHEAD_BYTES = {"fp32": 4, "fp16": 2, "int8": 1.15}, 12_000


def _known_strategy(name: str) -> str:
    if name not in STRATEGIES:
        raise ValueError(f"there is no strategy {name!r}; choose from {', '.join(STRATEGIES)}")
    return name


class SearchConfig(Spec):
    """A search ends at `minutes` or `trials`, whichever comes first. Lengths left open are fitted to the time."""

    format: Literal[1] = 1
    name: Name = ""
    space: str | Space = AUTO
    strategy: Annotated[str, AfterValidator(_known_strategy)] = "auto"
    llr: LlrSettings = LlrSettings()
    reward: Reward = Reward()
    max_file_mb: float | None = Field(default=None, gt=0)
    measure_on: Target = Target()
    minutes: float | None = Field(default=None, ge=LEAST_MINUTES, le=MOST_MINUTES)
    trials: int | None = Field(default=None, ge=1, le=MOST_TRIALS)
    seed: int = Field(default=0, ge=0, lt=2**31)
    trial_epochs: float | None = Field(default=None, gt=0, le=1000)
    final_epochs: float | None = Field(default=None, gt=0, le=10_000)
    finalists: int = Field(default=4, ge=1, le=32)
    recipe: RecipeChanges = {}
    anchors: Anchors = "fitted"
    # The store name of a trained backbone that every trial starts from. "Use as a detector" sets it.
    backbone_weights: str | None = Field(default=None, pattern=r"^jobs/[0-9]{1,18}/[0-9]{1,9}/weights\.safetensors$")

    @field_validator("space", mode="before")
    @classmethod
    def _name_or_space(cls, space: Any) -> str | Space:
        # Chosen here, so that an error speaks of the form that was meant and not of both.
        return check_space_name(space) if isinstance(space, str) else parse_space(space)

    def file_mb(self, params: int) -> float:
        """About the size of the shipped file of a network."""
        return (params * _BYTES_A_WEIGHT[self.measure_on.precision] + _FILE_OVERHEAD_BYTES) / 1e6

    @property
    def space_name(self) -> str:
        return self.space if isinstance(self.space, str) else self.space.name

    @model_validator(mode="before")
    @classmethod
    def _has_an_end(cls, settings: Any) -> Any:
        if isinstance(settings, dict) and settings.get("minutes") is None and settings.get("trials") is None:
            return {**settings, "minutes": DEFAULT_MINUTES}
        return settings
