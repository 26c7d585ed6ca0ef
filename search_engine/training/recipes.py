"""How a network is trained. A recipe holds everything but the data, the length and the seed."""

from typing import Annotated, Literal

from pydantic import Field

from search_engine.datasets.dataset import DatasetInfo
from search_engine.schema import Spec

Share = Annotated[float, Field(ge=0, le=1)]
# Up to this side, images are taken to be tightly framed, so they are shifted and not zoomed.
SMALL_IMAGE_SIDE = 64


class Recipe(Spec):
    optimizer: Literal["muon", "adamw", "sgd"] = "muon"
    learning_rate: float = Field(default=0.07, gt=0, le=10)
    weight_decay: float = Field(default=0.01, ge=0, le=1)
    batch_size: int = Field(default=128, ge=2, le=8192)
    warmup: Share = 0.1
    label_smoothing: Share = 0.1
    drop_path: float = Field(default=0, ge=0, lt=1)
    # The largest shift as a share of the side, and the largest magnification.
    shift: float = Field(default=0, ge=0, le=0.5)
    zoom: float = Field(default=1, ge=1, le=4)
    mirror: bool = False

    def rate_factor(self, progress: float) -> float:
        """Up, then down to zero: every training ends cooled down, however short it is."""
        return progress / self.warmup if progress < self.warmup else (1 - progress) / max(1 - self.warmup, 1e-9)


def default_recipe(data: DatasetInfo) -> Recipe:
    small = max(data.resolution) <= SMALL_IMAGE_SIDE
    return Recipe(
        # A small dataset still gets 16 steps an epoch.
        batch_size=max(8, min(128 if small else 64, data.size("train") // 16)),
        shift=(0.04 if data.channels == 1 else 0.08) if small else 0,
        zoom=1 if small else 1.5,
        mirror=data.mirror,
    )
