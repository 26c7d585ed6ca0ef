"""Published networks, at 1,000 classes and their papers' resolution."""

from typing import Any

from search_engine.architecture.scaling import Scale
from search_engine.architecture.spec import Architecture, Head, Stage, Stem

SE, HARD = 0.25, "hard_swish"


def _stages(columns: str, rows: list[tuple[Any, ...]], **shared: Any) -> tuple[Stage, ...]:
    return tuple(Stage(**dict(zip(columns.split(), row, strict=False)), **shared) for row in rows)


def _mbconv_network(activation: Any, rows: list[tuple[Any, ...]]) -> Architecture:
    return Architecture(
        stem=Stem(activation=activation),
        stages=_stages("stride expansion kernel width layers se_ratio", rows, activation=activation),
        head=Head(width=1280, activation=activation, dropout=0.2),
    )


def _mobilenet_v3(head_width: int, hidden: int, rows: list[tuple[Any, ...]]) -> Architecture:
    columns = "stride expansion kernel width layers se_ratio activation later_expansions"
    return Architecture(
        stem=Stem(width=16, activation="hard_swish"),
        stages=_stages(columns, rows, se_style="mobilenet-v3"),
        head=Head(width=head_width, hidden=hidden, activation="hard_swish", dropout=0.2),
    )


def _resnet(rows: list[tuple[int, int, int]], **design: Any) -> Architecture:
    stages = _stages("stride width layers", rows, skip="projection", **design)
    return Architecture(stem=Stem(width=64, kernel=7, max_pool=True), stages=stages)


def _genet(side: int, stem_width: int, head_width: int, sizes: list[tuple[int, int]]) -> Architecture:
    designs = [("xx", 1, 2), ("xx", 1, 2), ("bl", 0.25, 2), ("dw", 3, 2), ("dw", 3, 1)]
    rows = [(*design, *size) for design, size in zip(designs, sizes, strict=True)]
    return Architecture(
        resolution=(side, side),
        stem=Stem(width=stem_width),
        stages=_stages("block expansion stride width layers", rows, skip="projection"),
        head=Head(width=head_width),
    )


def _scaled(b0: Architecture, width: float, depth: float, side: int, dropout: float) -> Architecture:
    network = Scale(width=width, depth=depth).apply(b0)
    return network.replace(resolution=(side, side), head=network.head.replace(dropout=dropout))


# fmt: off
_B0 = _mbconv_network("swish", [
    (1, 1, 3, 16, 1, SE), (2, 6, 3, 24, 2, SE), (2, 6, 5, 40, 2, SE), (2, 6, 3, 80, 3, SE),
    (1, 6, 5, 112, 3, SE), (2, 6, 5, 192, 4, SE), (1, 6, 3, 320, 1, SE),
])
# Width, depth, side and dropout as released. They do not follow from the paper's formula: Bn is not phi = n.
EFFICIENTNETS = {f"efficientnet-b{number}": row for number, row in enumerate([
    (1.0, 1.0, 224, 0.2), (1.0, 1.1, 240, 0.2), (1.1, 1.2, 260, 0.3), (1.2, 1.4, 300, 0.3),
    (1.4, 1.8, 380, 0.4), (1.6, 2.2, 456, 0.4), (1.8, 2.6, 528, 0.5), (2.0, 3.1, 600, 0.5),
])}
PRESETS = {
    "mobilenet-v1": Architecture(
        normalization="symmetric",
        stem=Stem(activation="relu6"),
        stages=_stages(
            "stride width layers", [(1, 64, 1), (2, 128, 2), (2, 256, 2), (2, 512, 6), (2, 1024, 2)],
            block="separable", skip="none", activation="relu6",
        ),
    ),
    "mobilenet-v2": _mbconv_network("relu6", [
        (1, 1, 3, 16, 1), (2, 6, 3, 24, 2), (2, 6, 3, 32, 3), (2, 6, 3, 64, 4),
        (1, 6, 3, 96, 3), (2, 6, 3, 160, 3), (1, 6, 3, 320, 1),
    ]),
    "mobilenet-v3-small": _mobilenet_v3(576, 1024, [
        (2, 1, 3, 16, 1, SE, "relu"), (2, 4.5, 3, 24, 2, 0, "relu", (3.67,)), (2, 4, 5, 40, 3, SE, HARD, (6,)),
        (1, 3, 5, 48, 2, SE, HARD), (2, 6, 5, 96, 3, SE, HARD),
    ]),
    "mobilenet-v3-large": _mobilenet_v3(960, 1280, [
        (1, 1, 3, 16, 1, 0, "relu"), (2, 4, 3, 24, 2, 0, "relu", (3,)), (2, 3, 5, 40, 3, SE, "relu"),
        (2, 6, 3, 80, 4, 0, HARD, (2.5, 2.3)), (1, 6, 3, 112, 2, SE, HARD), (2, 6, 5, 160, 3, SE, HARD),
    ]),
    "mnasnet-a1": _mbconv_network("relu", [
        (1, 1, 3, 16, 1), (2, 6, 3, 24, 2), (2, 3, 5, 40, 3, SE), (2, 6, 3, 80, 4),
        (1, 6, 3, 112, 2, SE), (2, 6, 5, 160, 3, SE), (1, 6, 3, 320, 1),
    ]),
    "mnasnet-b1": _mbconv_network("relu", [
        (1, 1, 3, 16, 1), (2, 3, 3, 24, 3), (2, 3, 5, 40, 3), (2, 6, 5, 80, 3),
        (1, 6, 3, 96, 2), (2, 6, 5, 192, 4), (1, 6, 3, 320, 1),
    ]),
    **{name: _scaled(_B0, *row) for name, row in EFFICIENTNETS.items()},
    "resnet-18": _resnet([(1, 64, 2), (2, 128, 2), (2, 256, 2), (2, 512, 2)], block="xx"),
    "resnet-50": _resnet([(1, 256, 3), (2, 512, 4), (2, 1024, 6), (2, 2048, 3)], block="bl", expansion=0.25),
    "genet-light": _genet(192, 13, 1920, [(48, 1), (48, 3), (384, 7), (560, 2), (256, 1)]),
    "genet-normal": _genet(192, 32, 2560, [(128, 1), (192, 2), (640, 6), (640, 4), (640, 1)]),
    "genet-large": _genet(256, 32, 2560, [(128, 1), (192, 2), (640, 6), (640, 5), (640, 4)]),
}
# fmt: on
