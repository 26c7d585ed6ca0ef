"""Published networks, at 1,000 classes and their papers' resolution."""

from typing import Any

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


# fmt: off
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
    "efficientnet-b0": _mbconv_network("swish", [
        (1, 1, 3, 16, 1, SE), (2, 6, 3, 24, 2, SE), (2, 6, 5, 40, 2, SE), (2, 6, 3, 80, 3, SE),
        (1, 6, 5, 112, 3, SE), (2, 6, 5, 192, 4, SE), (1, 6, 3, 320, 1, SE),
    ]),
    "resnet-18": _resnet([(1, 64, 2), (2, 128, 2), (2, 256, 2), (2, 512, 2)], block="xx"),
    "resnet-50": _resnet([(1, 256, 3), (2, 512, 4), (2, 1024, 6), (2, 2048, 3)], block="bl", expansion=0.25),
}
# fmt: on
