"""The papers' studies. Each is settings that yield searches; to add one, write a class and list it in `AnyStudy`."""

from typing import Any, get_args

from search_engine.errors import InputError
from search_engine.studies.base import Study
from search_engine.studies.blocks import BlockStudy
from search_engine.studies.llr import LlrNas
from search_engine.studies.scaling import CompoundScaling, MultiplierGrid
from search_engine.studies.searches import (
    B0Search,
    Constraint,
    Factorisation,
    LayerTypes,
    Objective,
    ScaleOrSearch,
    SqueezeExcite,
)

AnyStudy = (
    CompoundScaling
    | B0Search
    | LlrNas
    | BlockStudy
    | Constraint
    | Objective
    | Factorisation
    | LayerTypes
    | SqueezeExcite
    | ScaleOrSearch
    | MultiplierGrid
)
STUDIES: dict[str, type[Study]] = {kind.model_fields["study"].default: kind for kind in get_args(AnyStudy)}


def parse_study(settings: dict[str, Any]) -> Study:
    if not isinstance(name := settings.get("study"), str) or name not in STUDIES:
        raise InputError(f"There is no study {name!r}; choose from {', '.join(STUDIES)}.", "study")
    return STUDIES[name].parse(settings)
