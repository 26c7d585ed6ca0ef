"""MnasNet's factorised hierarchical space: each stage picks one layer design of its own, and repeats it."""

from functools import cached_property
from itertools import product
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from search_engine.architecture.blocks import BLOCKS
from search_engine.architecture.spec import (
    MAX_STAGES,
    Activation,
    Architecture,
    BlockName,
    Expansion,
    Head,
    Kernel,
    LayerCount,
    SeRatio,
    Side,
    Skip,
    Stage,
    Stem,
    Stride,
    Width,
)
from search_engine.schema import Spec
from search_engine.spaces.base import Baseline, BaseSpace, Choices, Decision, Options


class Operation(NamedTuple):
    block: str
    expansion: float

    def __str__(self) -> str:
        block = BLOCKS[self.block]
        return f"{block.title}{self.expansion:g}" if block.expansions else block.title


class StageSpace(Spec):
    """The first option in each list is the reference network's."""

    stride: Stride = 1
    blocks: Options[BlockName] = ("mbconv",)
    expansions: Options[Expansion] = (6,)
    kernels: Options[Kernel] = (3,)
    se_ratios: Options[SeRatio] = (0,)
    skips: Options[Skip] = ("identity",)
    activations: Options[Activation] = ("relu",)
    widths: Options[Width]
    layers: Options[LayerCount] = (1,)

    @model_validator(mode="after")
    def _every_block_has_an_expansion(self) -> Self:
        for name in set(self.blocks) - {operation.block for operation in self.operations}:
            raise ValueError(f"{name} needs an expansion such as {BLOCKS[name].expansions[0]:g}")
        return self

    @property
    def operations(self) -> tuple[Operation, ...]:
        """Each block with each expansion that suits it: below one for a bottleneck, from one for an inverted one."""
        return tuple(
            Operation(name, expansion)
            for name in self.blocks
            for expansion in (self.expansions if BLOCKS[name].expansions else (1,))
            if not BLOCKS[name].expansions or (expansion < 1) == (BLOCKS[name].expansions[0] < 1)
        )

    def options(self) -> dict[str, tuple[Any, ...]]:
        return {
            "operation": self.operations,
            "kernel": self.kernels,
            "se_ratio": self.se_ratios,
            "skip": self.skips,
            "activation": self.activations,
            "width": self.widths,
            "layers": self.layers,
        }


_SIZES = ("resolution", "kernel", "se_ratio", "width", "layers")
_EVERY_STAGE, _OWN = "Every stage", ("width", "layers")


class FactorisedSpace(BaseSpace):
    """With `one_design`, all stages share one layer design from the last stage's options, and differ only in size."""

    format: Literal[1] = 1
    kind: Literal["factorised"] = "factorised"
    resolutions: Options[tuple[Side, Side]]
    stem: Stem = Stem()
    stages: tuple[StageSpace, ...] = Field(min_length=1, max_length=MAX_STAGES)
    head: Head = Head()
    one_design: bool = False

    def _listed(self) -> list[tuple[str, str, tuple[Any, ...]]]:
        stages = [
            (f"Stage {number}", name, options)
            for number, stage in enumerate(self.stages, 1)
            for name, options in stage.options().items()
            if name in _OWN or not self.one_design
        ]
        last = self.stages[-1].options() if self.one_design else {}
        shared = [(_EVERY_STAGE, name, options) for name, options in last.items() if name not in _OWN]
        return [("Input", "resolution", self.resolutions), *shared, *stages]

    @cached_property
    def decisions(self) -> list[Decision]:
        def size(option: Any) -> float:
            return option[0] * option[1] if isinstance(option, tuple) else option

        return [
            Decision(group, name, tuple(sorted(options, key=size)) if name in _SIZES else options, name in _SIZES)
            for group, name, options in self._listed()
        ]

    @property
    def reference(self) -> Baseline:
        pairs = zip(self.decisions, self._listed(), strict=True)
        return Baseline("Reference", tuple(decision.options.index(listed[0]) for decision, (*_, listed) in pairs))

    def architecture(self, choices: Choices, channels: int, classes: int) -> Architecture:
        values, stages = self.values(choices), []
        for number, stage in enumerate(self.stages, 1):
            groups = _EVERY_STAGE, f"Stage {number}"
            chosen = {name: value for (group, name), value in values.items() if group in groups}
            stages.append(Stage(stride=stage.stride, **chosen.pop("operation")._asdict(), **chosen))
        return Architecture(
            resolution=values["Input", "resolution"],
            channels=channels,
            classes=classes,
            stem=self.stem,
            stages=tuple(stages),
            head=self.head,
        )

    def extremes(self) -> list[Choices]:
        # Which block is the fastest depends on the hardware, so each is tried at both ends.
        def pick(decision: Decision, block: str, largest: bool) -> int:
            positions, end = range(len(decision.options)), max if largest else min
            if decision.name == "operation":
                own = [at for at in positions if decision.options[at].block == block] or positions
                return end(own, key=lambda at: (decision.options[at].expansion, decision.options[at].block == "conv"))
            by_cost = _BY_COST.get(decision.name)
            return end(positions, key=lambda at: by_cost.index(decision.options[at])) if by_cost else end(positions)

        blocks = dict.fromkeys(block for stage in self.stages for block in stage.blocks)
        ends = product(blocks, (False, True))
        return [tuple(pick(decision, block, largest) for decision in self.decisions) for block, largest in ends]


_BY_COST = {
    "skip": ("none", "identity", "pooling", "projection"),
    "activation": ("relu", "relu6", "hard_swish", "swish"),
}
