"""The built-in spaces. Each has a reference in the style of MobileNetV2 or of GENet."""

from collections.abc import Callable
from math import sqrt
from typing import Any, NamedTuple

from search_engine.architecture.presets import PRESETS
from search_engine.architecture.spec import Architecture, Head, Stage, Stem, round8
from search_engine.spaces.factorised import FactorisedSpace, StageSpace
from search_engine.spaces.fixed import FixedSpace
from search_engine.spaces.papers import like_b0, super_block
from search_engine.spaces.pretrained import PretrainedSpace

Resolution = tuple[int, int]
Space = FactorisedSpace | PretrainedSpace | FixedSpace


def _stage(stride: int, expansion: float, widths: tuple[int, ...], layers: int, **more: tuple) -> StageSpace:
    """The paper's choices, around one stage of the reference."""
    return StageSpace(
        stride=stride,
        blocks=("mbconv", "conv"),
        expansions=(expansion, 1, 3, 6),
        kernels=(3, 5),
        se_ratios=(0, 0.25),
        skips=("identity", "none", "pooling"),
        widths=widths,
        layers=(layers, max(1, layers - 1), layers + 1),
    ).replace(**more)


def _shaped_like(data: Resolution, sides: tuple[float, ...], step: int) -> tuple[Resolution, ...]:
    """Resolutions with the area of these squares and about the data's shape."""
    stretch = min(2, max(0.5, sqrt(data[0] / data[1])))

    def whole(side: float) -> int:
        return max(8, round(side / step) * step)

    return tuple((whole(side * stretch), whole(side / stretch)) for side in sides)


def _small_resolutions(data: Resolution) -> tuple[Resolution, ...]:
    side = min(32, sqrt(data[0] * data[1]))
    return _shaped_like(data, (side, side * 0.86, side * 0.72, side * 0.58), step=2)


def _tiny(data: Resolution) -> FactorisedSpace:
    return FactorisedSpace(
        name="tiny",
        resolutions=_small_resolutions(data),
        stem=Stem(width=16, stride=1),
        stages=(
            _stage(2, 1, (16, 24, 32), 1),
            _stage(2, 6, (24, 16, 32, 48), 2),
            _stage(2, 6, (48, 32, 64, 96), 2),
        ),
        head=Head(width=128),
    )


def _small(data: Resolution) -> FactorisedSpace:
    return FactorisedSpace(
        name="small",
        resolutions=_small_resolutions(data),
        stem=Stem(width=16, stride=1),
        stages=(
            _stage(1, 1, (16, 8, 24), 1),
            _stage(2, 6, (24, 16, 32), 2),
            _stage(2, 6, (40, 32, 48), 2),
            _stage(2, 6, (64, 48, 80), 2),
            _stage(1, 6, (96, 72, 120), 1),
        ),
        head=Head(width=256),
    )


def _compact(data: Resolution) -> FactorisedSpace:
    return FactorisedSpace(
        name="compact",
        resolutions=_shaped_like(data, (64, 48, 80, 96, 128), step=8),
        stem=Stem(width=16),
        stages=(
            _stage(2, 1, (16, 24, 32), 1),
            _stage(2, 6, (32, 24, 48), 2),
            _stage(2, 6, (64, 48, 80), 2),
            _stage(1, 6, (96, 64, 128), 1),
        ),
        head=Head(width=256, dropout=0.1),
    )


def _mnasnet(_data: Resolution) -> FactorisedSpace:
    base = PRESETS["mobilenet-v2"]
    stages = tuple(
        _stage(
            stage.stride,
            stage.expansion,
            tuple(round8(stage.width * factor) for factor in (1, 0.75, 1.25)),
            stage.layers,
            activations=(stage.activation,),
        )
        for stage in base.stages
    )
    return FactorisedSpace(
        name="mnasnet", resolutions=(base.resolution,), stem=base.stem, stages=stages, head=base.head
    )


def _efficientnet(data: Resolution) -> FactorisedSpace:
    return like_b0(_mnasnet(data)).replace(name="efficientnet")


def _gpu_minded(name: str, reference: Architecture, resolutions: tuple[Resolution, ...]) -> FactorisedSpace:
    """XX blocks early, and BL and DW blocks late."""
    stages = tuple(super_block(stage, () if stage.block == "xx" else ("bl", "dw")) for stage in reference.stages)
    return FactorisedSpace(name=name, resolutions=resolutions, stem=reference.stem, stages=stages, head=reference.head)


def _genet(_data: Resolution) -> FactorisedSpace:
    return _gpu_minded("genet", PRESETS["genet-light"], ((192, 192), (224, 224), (256, 256)))


def _genet_tiny(data: Resolution) -> FactorisedSpace:
    stages = (
        Stage(block="xx", stride=2, width=16, skip="projection"),
        Stage(block="bl", stride=2, width=48, layers=2, expansion=0.5, skip="projection"),
        Stage(block="dw", stride=2, width=48, layers=2, expansion=3, skip="projection"),
    )
    reference = Architecture(stem=Stem(width=16, stride=1), stages=stages, head=Head(width=128))
    return _gpu_minded("genet-tiny", reference, _small_resolutions(data)[:3])


def _pretrained(data: Resolution) -> PretrainedSpace:
    # Always square: the weights were learned so, and whole multiples of 16 leave no ragged edge in the last stages.
    sides = (128, 48, 64, 80, 96, 112, 144, 160, 192, 224)
    return PretrainedSpace(name="pretrained", resolutions=tuple((side, side) for side in sides))


class BuiltIn(NamedTuple):
    build: Callable[[Resolution], Space]
    summary: str


SPACES = {
    "pretrained": BuiltIn(_pretrained, "networks cut from ImageNet models, for photos"),
    "tiny": BuiltIn(_tiny, "three stages at up to 32 px, for small images on a CPU"),
    "small": BuiltIn(_small, "five stages at up to 32 px, for harder small images"),
    "compact": BuiltIn(_compact, "four stages at 48 to 128 px, for photos from scratch on a CPU"),
    "mnasnet": BuiltIn(_mnasnet, "the paper's seven stages at 224 px; needs a GPU"),
    "efficientnet": BuiltIn(_efficientnet, "mnasnet with swish and SE, as for B0; needs a GPU"),
    "genet-tiny": BuiltIn(_genet_tiny, "XX, BL and DW super-blocks at up to 32 px, for small images"),
    "genet": BuiltIn(_genet, "five super-blocks around GENet-light, for fast inference on a GPU; needs one"),
}
AUTO, FROM_SCRATCH = "auto", "compact"


def check_space_name(name: str) -> str:
    if name != AUTO and name not in SPACES:
        raise ValueError(f"there is no space {name!r}; choose from {', '.join([AUTO, *SPACES])}")
    return name


def parse_space(content: Any) -> Space:
    if isinstance(content, Space):
        return content
    kinds: dict[str, type[Space]] = {"pretrained": PretrainedSpace, "fixed": FixedSpace}
    return kinds.get(str(content.get("kind")) if isinstance(content, dict) else "", FactorisedSpace).model_validate(
        content
    )


def builtin_space(name: str, data: Resolution) -> Space:
    if name == AUTO:
        name = "tiny" if max(data) <= 48 else "pretrained"
    return SPACES[name].build(data)
