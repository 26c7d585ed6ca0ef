"""An architecture as data. The editor, the API, files and exports all use this one spec."""

from itertools import pairwise
from math import sqrt
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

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
# A height and a width, as shares of the image's.
Anchor = tuple[Annotated[float, Field(gt=0, le=4)], Annotated[float, Field(gt=0, le=4)]]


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


def _paper_anchors() -> tuple[tuple[Anchor, ...], ...]:
    def shaped(scale: float, *ratios: float) -> tuple[Anchor, ...]:
        return tuple((round(scale / sqrt(ratio), 6), round(scale * sqrt(ratio), 6)) for ratio in ratios)

    scales = (0.35, 0.5, 0.65, 0.8, 0.95, 1)
    later = (shaped(own, 1, 2, 1 / 2, 3, 1 / 3) + shaped(sqrt(own * after), 1) for own, after in pairwise(scales))
    return shaped(0.1, 1) + shaped(0.2, 2, 1 / 2), *later


class Detector(Spec):
    """SSDLite, in place of the classifier. The defaults are the paper's.

    There is a feature map for each scale of the backbone, and then one for each of the `extra_widths`. `anchors` are
    those of the last few maps, the finest first. A map with none has no heads.
    """

    extra_widths: tuple[Width, ...] = Field(default=(512, 256, 256, 128), max_length=8)
    anchors: tuple[Annotated[tuple[Anchor, ...], Field(max_length=16)], ...] = Field(
        default=_paper_anchors(), min_length=1, max_length=16
    )
    most_boxes: int = Field(default=100, ge=1, le=1000)


class Architecture(Spec):
    format: Literal[1] = 1
    resolution: tuple[Side, Side] = (224, 224)
    channels: Literal[1, 3] = 3
    normalization: Literal["imagenet", "symmetric"] = "imagenet"
    classes: int = Field(default=1000, ge=1, le=100_000)
    stem: Stem = Stem()
    stages: tuple[Stage, ...] = Field(min_length=1, max_length=MAX_STAGES)
    head: Head = Head()
    # A classifier is written without it, as the keys of stored trainings cover their teacher's spec.
    detector: Detector | None = Field(default=None, exclude_if=lambda detector: detector is None)

    @property
    def scales(self) -> tuple[int, ...]:
        """The stride of each of the backbone's feature maps."""
        halvings = self.stem.max_pool + sum(stage.stride > 1 for stage in self.stages)
        return tuple(self.stem.stride << at for at in range(halvings + 1))

    @property
    def metric(self) -> str:
        """What its score is called, inside a sentence."""
        return "mAP" if self.detector else "accuracy"

    @model_validator(mode="after")
    def _has_a_sound_end(self) -> Self:
        if not (detector := self.detector):
            if self.classes < 2:
                raise ValueError("a classifier needs two or more classes")
        elif len(detector.anchors) > (maps := len(self.scales) + len(detector.extra_widths)):
            raise ValueError(f"the detector has anchors for {len(detector.anchors)} feature maps, but there are {maps}")
        elif not detector.anchors[-1]:
            raise ValueError("the detector's last feature map needs an anchor")
        return self


def round8(width: float) -> int:
    """The nearest multiple of 8 that loses at most a tenth, as the papers round widths."""
    rounded = max(8, int(width + 4) // 8 * 8)
    return rounded + 8 if rounded < 0.9 * width else rounded
