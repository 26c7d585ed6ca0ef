"""Spaces as the papers derive them from a network or from another space."""

from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture, Stage, round8
from search_engine.errors import InputError
from search_engine.spaces.factorised import FactorisedSpace, StageSpace

_RATIOS = (0.25, 0.5, 3, 6, 9)


def super_block(stage: Stage, blocks: tuple[str, ...] = ("xx", "bl", "dw")) -> StageSpace:
    """GENet's ranges around a stage: half to twice its width, and up to two layers fewer or more."""
    return StageSpace(
        stride=stage.stride,
        blocks=(stage.block, *blocks),
        expansions=(stage.expansion, *_RATIOS) if stage.block in ("mbconv", "bl", "dw") else _RATIOS,
        kernels=(stage.kernel, 3, 5),
        se_ratios=(stage.se_ratio,),
        skips=(stage.skip,),
        activations=(stage.activation,),
        widths=(stage.width, *(min(4096, round8(stage.width * factor)) for factor in (0.5, 0.75, 1.5, 2))),
        layers=tuple(min(32, max(1, stage.layers + more)) for more in (0, -2, -1, 1, 2)),
    )


def around(network: Architecture) -> FactorisedSpace:
    """With this network as the reference. The resolutions are in the ratio of the paper's 256, 224 and 192."""
    height, width = network.resolution
    space = FactorisedSpace(
        name="around the MasterNet",
        resolutions=tuple((max(4, round(height * share)), max(4, round(width * share))) for share in (1, 7 / 8, 3 / 4)),
        stem=network.stem,
        stages=tuple(map(super_block, network.stages)),
        head=network.head,
    )
    rebuilt = space.architecture(space.reference.choices, network.channels, network.classes)
    if build_graph(rebuilt).layers != build_graph(network).layers:
        raise InputError(
            "This network cannot be a MasterNet: a space has neither stages whose layers differ, "
            "nor MobileNetV3's kind of SE, nor BL ratios from one or DW ratios below one.",
            "network",
        )
    return space


def with_se(space: FactorisedSpace, ratios: tuple[float, ...]) -> FactorisedSpace:
    return space.replace(stages=[stage.replace(se_ratios=ratios) for stage in space.stages])


def like_b0(space: FactorisedSpace) -> FactorisedSpace:
    """With swish and SE throughout."""
    return space.replace(
        stem=space.stem.replace(activation="swish"),
        stages=[stage.replace(activations=("swish",), se_ratios=(0.25,)) for stage in space.stages],
        head=space.head.replace(activation="swish"),
    )
