"""Networks cut from pretrained ones. Each keeps its layers' names, and so inherits the weights that still fit."""

from functools import cached_property
from itertools import accumulate, product
from math import ceil, log2, sqrt
from operator import mul
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from search_engine.architecture.presets import PRESETS
from search_engine.architecture.spec import Architecture, Head, Side, Stage, round8
from search_engine.spaces.base import Baseline, BaseSpace, Choices, Decision, Options

Backbone = Literal["mobilenet-v2", "mobilenet-v3-small", "mobilenet-v3-large", "efficientnet-b0"]
Share = Annotated[float, Field(gt=0, le=1)]
# Published ImageNet top-1 of timm's weights. It only ranks the stock networks before any has been trained.
_TOP_1 = {"mobilenet-v2": 72.9, "mobilenet-v3-small": 67.7, "mobilenet-v3-large": 75.8, "efficientnet-b0": 77.7}
# Backbones differ in their number of stages, so stages are told apart by how far they have shrunk the image.
_PARTS = {"Early stages": 8, "Middle stages": 16, "Late stages": 32}


def _expected_top_1(backbone: str, resolution: tuple[int, int]) -> float:
    # The loss from a smaller input follows MnasNet's table of input sizes.
    halvings = log2(224 / sqrt(resolution[0] * resolution[1]))
    return _TOP_1[backbone] - (8 * halvings**1.3 if halvings > 0 else halvings)


class PretrainedSpace(BaseSpace):
    """`depths` and `widths` are shares of a stage's layers and of its inner width, chosen for each part of a backbone.

    `stages_cut` counts stages left off its end. Kernels above the chosen one are cropped. The first backbone and
    resolution, uncut, are the reference.
    """

    format: Literal[1] = 1
    kind: Literal["pretrained"] = "pretrained"
    backbones: Options[Backbone] = get_args(Backbone)
    resolutions: Options[tuple[Side, Side]]
    depths: Options[Share] = (1, 0.6, 0.25)
    widths: Options[Share] = (1, 0.75)
    kernels: Options[Literal[3, 5]] = (5, 3)
    stages_cut: Options[Literal[0, 1, 2]] = (0, 1, 2)

    @cached_property
    def decisions(self) -> list[Decision]:
        def sizes(group: str, name: str, options: tuple[Any, ...], **order: Any) -> Decision:
            return Decision(group, name, tuple(sorted(options, **order)), ordered=True)

        return [
            Decision("Network", "backbone", self.backbones),
            sizes("Network", "resolution", self.resolutions, key=lambda sides: sides[0] * sides[1]),
            sizes("Network", "stages_cut", self.stages_cut, reverse=True),
            *(sizes(part, "depth", self.depths) for part in _PARTS),
            sizes("Late stages", "width", self.widths),
            sizes("Late stages", "kernel", self.kernels),
        ]

    def _largest(self, backbone: str, resolution: tuple[int, int]) -> Choices:
        backbones, resolutions, *cuts = (decision.options for decision in self.decisions)
        return backbones.index(backbone), resolutions.index(resolution), *(len(options) - 1 for options in cuts)

    def _baseline(self, backbone: str, resolution: tuple[int, int]) -> Baseline:
        return Baseline("{} at {}×{}".format(backbone, *resolution), self._largest(backbone, resolution))

    @property
    def reference(self) -> Baseline:
        return self._baseline(self.backbones[0], self.resolutions[0])

    def baselines(self) -> list[Baseline]:
        ranked = sorted(product(self.backbones, self.resolutions), key=lambda pair: -_expected_top_1(*pair))
        return [self._baseline(*pair) for pair in ranked]

    def extremes(self) -> list[Choices]:
        return [(backbone, *[0] * (len(self.decisions) - 1)) for backbone in range(len(self.backbones))]

    @property
    def presets(self) -> tuple[str, ...]:
        return self.backbones

    def pretrained(self, choices: Choices) -> str:
        return self.backbones[choices[0]]

    def architecture(self, choices: Choices, channels: int, classes: int) -> Architecture:
        values, stock = self.values(choices), PRESETS[self.pretrained(choices)]
        strides = list(accumulate((stage.stride for stage in stock.stages), mul, initial=stock.stem.stride))[1:]

        def cut(stage: Stage, stride: int) -> Stage:
            part = next(part for part, limit in _PARTS.items() if stride <= limit)
            width = values.get((part, "width"), 1)
            return stage.replace(
                layers=ceil(stage.layers * values[part, "depth"]),
                kernel=min(stage.kernel, values.get((part, "kernel"), stage.kernel)),
                expansion=stage.expansion * width,
                later_expansions=tuple(expansion * width for expansion in stage.later_expansions),
            )

        stages, head = list(map(cut, stock.stages, strides)), stock.head
        if dropped := values["Network", "stages_cut"]:
            following, stages = stock.stages[-dropped], stages[:-dropped]
            width = round8(stages[-1].width * following.expansion)
            head = Head(width=width, activation=following.activation, dropout=head.dropout)
        # Grey images are given as RGB, which is what the weights expect.
        return stock.replace(resolution=values["Network", "resolution"], classes=classes, stages=stages, head=head)
