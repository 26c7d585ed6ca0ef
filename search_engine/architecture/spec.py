"""An architecture as data. The editor, the API, files and exports all use this one spec."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from search_engine.schema import Spec


def _known_block(name: str) -> str:
    from search_engine.architecture.blocks import BLOCKS  # blocks are typed with the specs below

    if name not in BLOCKS:
        raise ValueError(f"unknown block {name!r}; choose from {', '.join(BLOCKS)}")
    return name


BlockName = Annotated[str, AfterValidator(_known_block)]
Activation = Literal["relu", "relu6", "swish", "hard_swish"]
Skip = Literal["none", "identity", "pooling", "projection"]
Kernel = Literal[1, 3, 5, 7]
Stride = Literal[1, 2]
Width = Annotated[int, Field(ge=1, le=4096)]
LayerCount = Annotated[int, Field(ge=1, le=32)]
Expansion = Annotated[float, Field(gt=0, le=12)]
SeRatio = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=4, le=1024)]
MAX_STAGES = 32


class Stem(Spec):
    width: Width = 32
    kernel: Kernel = 3
    stride: Stride = 2
    activation: Activation = "relu"
    max_pool: bool = False


class Stage(Spec):
    """One layer design, repeated. Only the first layer has the stride and changes the width.

    `later_expansions` are those of the second layer and on, where they differ; the last one goes for the rest.
    """

    block: BlockName = "mbconv"
    width: Width
    layers: LayerCount = 1
    stride: Stride = 1
    kernel: Kernel = 3
    expansion: Expansion = 1
    later_expansions: tuple[Expansion, ...] = Field(default=(), max_length=31)
    se_ratio: SeRatio = 0
    se_style: Literal["mnasnet", "mobilenet-v3"] = "mnasnet"
    skip: Skip = "identity"
    activation: Activation = "relu"

    def layer(self, index: int) -> "Stage":
        """The design of one of its layers, counted from zero."""
        if index == 0:
            return self
        return self.model_copy(update={"stride": 1, "expansion": (self.expansion, *self.later_expansions[:index])[-1]})


class Head(Spec):
    """`width` is a 1x1 convolution before the global mean, and `hidden` a linear layer after it."""

    width: Width | None = None
    hidden: Width | None = None
    activation: Activation = "relu"
    dropout: float = Field(default=0, ge=0, lt=1)


class Architecture(Spec):
    format: Literal[1] = 1
    resolution: tuple[Side, Side] = (224, 224)
    channels: Literal[1, 3] = 3
    normalization: Literal["imagenet", "symmetric"] = "imagenet"
    classes: int = Field(default=1000, ge=2, le=100_000)
    stem: Stem = Stem()
    stages: tuple[Stage, ...] = Field(min_length=1, max_length=MAX_STAGES)
    head: Head = Head()


def round8(width: float) -> int:
    """The nearest multiple of 8 that loses at most a tenth, as the papers round widths."""
    rounded = max(8, int(width + 4) // 8 * 8)
    return rounded + 8 if rounded < 0.9 * width else rounded
