"""How a network is trained. A recipe holds everything but the data, the length and the seed."""

import math
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from search_engine.datasets.dataset import DatasetInfo
from search_engine.schema import Spec

Share = Annotated[float, Field(ge=0, le=1)]
# Up to this side, images are taken to be tightly framed, so they are shifted and not zoomed.
SMALL_IMAGE_SIDE = 64
# MnasNet's rate falls by 3% every 2.4 of its 350 epochs. A training of any length makes as many steps down.
_DECAY, _DECAY_STEPS = 0.97, 350 / 2.4


class Recipe(Spec):
    """docs/training.md explains each setting."""

    optimizer: Literal["muon", "adamw", "sgd", "rmsprop"] = "muon"
    learning_rate: float = Field(default=0.07, gt=0, le=10)
    schedule: Literal["linear", "cosine", "exponential"] = "linear"
    warmup: Share = 0.1
    weight_decay: float = Field(default=0.01, ge=0, le=1)
    batch_size: int = Field(default=128, ge=2, le=8192)
    label_smoothing: Share = 0.1
    drop_path: float = Field(default=0, ge=0, lt=1)
    average: float = Field(default=0, ge=0, lt=1)
    distillation: Share = 0.5
    keep_pretrained: bool = True
    shift: float = Field(default=0, ge=0, le=0.5)
    zoom: float = Field(default=1, ge=1, le=4)
    mirror: bool = False
    auto_augment: Share = 0
    erase: Share = 0
    mixup: float = Field(default=0, ge=0, le=4)

    def rate_factor(self, progress: float) -> float:
        """Up, then down: every training ends cooled down, however short it is."""
        if progress < self.warmup:
            return progress / self.warmup
        if self.schedule == "exponential":
            return _DECAY ** math.floor(progress * _DECAY_STEPS)
        left = (1 - progress) / max(1 - self.warmup, 1e-9)
        return left if self.schedule == "linear" else (1 - math.cos(math.pi * left)) / 2


def default_recipe(data: DatasetInfo, pretrained: bool = False) -> Recipe:
    if data.boxes:
        # Each image teaches through hundreds of anchors, so small batches do.
        recipe = Recipe(batch_size=max(8, min(32, data.size("train") // 128)), zoom=1.3, mirror=data.mirror)
        return recipe.replace(learning_rate=0.012) if pretrained else recipe
    small = max(data.resolution) <= SMALL_IMAGE_SIDE
    recipe = Recipe(
        # A small dataset still gets 16 steps an epoch.
        batch_size=max(8, min(128 if small and not pretrained else 64, data.size("train") // 16)),
        shift=(0.04 if data.channels == 1 else 0.08) if small else 0,
        zoom=1 if small else 1.5,
        mirror=data.mirror,
    )
    return recipe.replace(learning_rate=0.003) if pretrained else recipe


_MNASNET = {
    **{"optimizer": "rmsprop", "learning_rate": 0.256 / 4096, "schedule": "exponential", "warmup": 5 / 350},
    **{"weight_decay": 1e-5, "average": 0.9999},
}
_GENET = {
    **{"optimizer": "sgd", "learning_rate": 0.1 / 256, "schedule": "cosine", "warmup": 5 / 480, "weight_decay": 4e-5},
    **{"mixup": 0.2, "erase": 0.25, "auto_augment": 1},
}
# The papers' learning rates are for one image, and grow with the batch.
PAPER_RECIPES: dict[str, dict[str, Any]] = {
    "mnasnet": _MNASNET,
    "efficientnet": {**_MNASNET, "auto_augment": 1, "drop_path": 0.2},
    "genet": _GENET,
}
RECIPES = {
    "default": "the quickest to a good result",
    "mnasnet": "RMSProp, weight averaging",
    "efficientnet": "MnasNet's, with auto-augmentation and stochastic depth",
    "genet": "SGD with cosine, mixup, erasing, auto-augmentation",
}
# The papers train from scratch; their rates would wipe out what a pretrained network knows.
_FINE_TUNING_SHARE = 0.2


def _check_changes(asked: Any) -> dict[str, Any]:
    """A preset's name, or settings that change the preset named under `preset`."""
    changes = asked if isinstance(asked, dict) else {"preset": asked}
    if str(changes.get("preset", "default")) not in RECIPES:
        raise ValueError(f"there is no recipe {changes['preset']!r}; choose from {', '.join(RECIPES)}")
    Recipe.model_validate({name: value for name, value in changes.items() if name != "preset"})
    return changes


_NAME_OR_SETTINGS = WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "object"}]})
RecipeChanges = Annotated[dict[str, Any], BeforeValidator(_check_changes), _NAME_OR_SETTINGS]


def make_recipe(asked: dict[str, Any], data: DatasetInfo, pretrained: bool) -> Recipe:
    changes = dict(asked)
    paper = PAPER_RECIPES.get(changes.pop("preset", "default"))
    recipe = default_recipe(data, pretrained)
    if paper:
        batch_size = recipe.replace(**changes).batch_size
        rate = paper["learning_rate"] * batch_size * (_FINE_TUNING_SHARE if pretrained else 1)
        recipe = recipe.replace(**{**paper, "learning_rate": rate, "keep_pretrained": False})
    return recipe.replace(**changes)
