import csv

import pytest

from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph, outline
from search_engine.architecture.presets import PRESETS
from search_engine.architecture.scaling import PAPER_BASES, Scale
from search_engine.architecture.spec import Architecture, Stage, Stem, round8
from search_engine.errors import InputError

ROWS = {
    "mobilenet-v1": "MobileNetV1",
    "mobilenet-v2": "MobileNetV2-1.0",
    "mobilenet-v3-small": "MobileNetV3-Small",
    "mobilenet-v3-large": "MobileNetV3-Large",
    "mnasnet-a1": "MnasNet-A1",
    "mnasnet-b1": "MnasNet-B1",
    **{f"efficientnet-b{number}": f"EfficientNet-B{number}" for number in range(8)},
    **{f"genet-{size}": f"GENet-{size}" for size in ("light", "normal", "large")},
    "resnet-18": "ResNet-18",
    "resnet-50": "ResNet-50",
}


@pytest.fixture
def check_counts(shared_data):
    rows = {row["name"]: row for row in csv.DictReader((shared_data / "reference_counts.csv").read_text().splitlines())}

    def check(network, name):
        assert count(build_graph(network).layers) == (int(rows[name]["params"]), int(rows[name]["macs"]))
        assert network.resolution == (int(rows[name]["resolution"]),) * 2

    return check


@pytest.mark.parametrize("name", PRESETS)
def test_presets_equal_the_reference_counts(name, check_counts):
    check_counts(PRESETS[name], ROWS[name])


def test_width_multipliers_give_the_published_networks(check_counts):
    for width in (0.5, 0.75, 1.4):
        check_counts(Scale(width=width).apply(PRESETS["mnasnet-a1"], keep_head=True), f"MnasNet-A1-{width}")
    check_counts(Scale(width=1.4).apply(PRESETS["mobilenet-v2"]), "MobileNetV2-1.4")


def test_scaling_changes_only_what_is_asked():
    light = PRESETS["genet-light"]
    assert PAPER_BASES.power(0).apply(light) == light
    assert Scale(depth=1.1).apply(light.replace(stages=[Stage(width=9, layers=10)])).stages == (
        Stage(width=9, layers=11),
    )
    with pytest.raises(InputError, match=r"stages\.2\.layers"):
        Scale(depth=5).apply(light)


def test_mnasnet_a1_has_its_published_se_widths():
    layers = build_graph(PRESETS["mnasnet-a1"]).layers
    assert [x.shape.channels for x in layers if x.name.endswith("se_reduce")] == [6, 10, 10, 20, 28, 28, 40, 40]


@pytest.mark.parametrize("name", PRESETS)
def test_an_outline_adds_up_to_the_whole(name):
    parts, whole = outline(PRESETS[name]), count(build_graph(PRESETS[name]).layers)
    assert (sum(part.params for part in parts), sum(part.macs for part in parts)) == whole


def key(**stage):
    return build_graph(Architecture(stem=Stem(width=8), stages=[Stage(**stage)])).key


def test_specs_that_build_one_network_share_its_key():
    assert key(width=16, skip="identity") == key(width=16, skip="none")
    assert key(block="conv", width=16, expansion=3) == key(block="conv", width=16, expansion=6)
    assert len({key(width=8, skip=skip) for skip in ("none", "identity", "pooling")}) == 3


def test_round8_loses_at_most_a_tenth():
    assert [round8(width) for width in (1, 11.2, 18, 20, 28, 120)] == [8, 16, 24, 24, 32, 120]


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        ({"width": 0}, "stages.0.width"),
        ({"width": 8, "block": "x"}, "unknown block"),
        ({"width": 8, "kernal": 3}, "kernal"),
    ],
)
def test_a_bad_spec_names_its_field(stage, message):
    with pytest.raises(InputError, match=message):
        Architecture.parse({"stages": [stage]})
