"""SSDLite in the layer graph and the back ends."""

import numpy as np
import pytest

from search_engine.agent.runtimes import RUNTIMES, load
from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph, layer_rows, outline
from search_engine.architecture.presets import PRESETS
from search_engine.architecture.spec import Architecture, Detector
from search_engine.architecture.ssdlite import Decoding
from search_engine.backends.weights import for_inference
from search_engine.errors import InputError
from search_engine.export.calibration import calibrate, observe
from search_engine.export.files import model_file
from search_engine.export.formats import encode
from search_engine.latency.spec import Target
from search_engine.standalone import load_model, select_boxes
from tests.support.networks import as_tensor, random_architecture, random_pixels, settled_module


def as_in_the_paper(preset):
    return PRESETS[preset].replace(resolution=(320, 320), classes=91, detector=Detector())


@pytest.mark.parametrize(
    ("preset", "cost"), [("mnasnet-a1", (4_912_181, 837_819_232)), ("mobilenet-v2", (4_500_543, 804_397_504))]
)
def test_the_papers_detectors_have_their_known_cost(preset, cost):
    architecture = as_in_the_paper(preset)
    graph = build_graph(architecture)
    assert count(graph.layers) == cost
    assert graph.layers[-1].shape[:2] == (4 + 91, 2034)
    assert sum(part.params for part in outline(architecture)) == cost[0]
    assert sum(row.macs for row in layer_rows(architecture)) == cost[1]


def test_the_papers_anchors_lie_where_it_says():
    centres, _, halves = Decoding.of(build_graph(as_in_the_paper("mnasnet-a1")))
    assert centres[:, 1].tolist() == pytest.approx([0.075, 0.025])
    assert (2 * halves[:, [0, 400]].T).ravel().tolist() == pytest.approx([0.1, 0.1, 0.2 * 2**0.5, 0.2 / 2**0.5], 1e-4)
    assert (2 * halves[:, -1]).tolist() == pytest.approx([0.95**0.5] * 2)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_has_maps_at_the_papers_strides(preset):
    graph = build_graph(as_in_the_paper(preset))
    assert [graph.by_name[f"boxes{at}/output"].shape.height for at in range(1, 7)] == [20, 10, 5, 3, 2, 1]


def test_anchors_are_part_of_the_key_and_a_classifier_is_written_as_ever():
    one, other = (PRESETS["resnet-18"].replace(detector={"anchors": [[(side, 0.3)]]}) for side in (0.2, 0.3))
    assert build_graph(one).key != build_graph(other).key
    assert Architecture.parse(one.plain()) == one
    assert "detector" not in PRESETS["resnet-18"].plain()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"classes": 1}, "two or more classes"),
        ({"detector": {"extra_widths": []}}, "6 feature maps, but there are 5"),
        ({"detector": {"anchors": [[(0.1, 0.1)], []]}}, "needs an anchor"),
    ],
)
def test_unsound_ends_are_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        PRESETS["mobilenet-v2"].replace(**changes)


@pytest.mark.parametrize("seed", range(8))
def test_files_give_the_torch_modules_boxes_and_logits(seed):
    backbone = random_architecture(seed)
    maps = [[(0.1, 0.2)], [], [(0.3, 0.3), (0.5, 0.2)], [(0.7, 0.9)] * 3][-min(1 + seed, 1 + len(backbone.scales), 4) :]
    architecture = backbone.replace(classes=1 + seed % 3, detector={"extra_widths": [15], "anchors": maps})
    module, pixels = settled_module(architecture), random_pixels(architecture, 16)
    weights, exact = module.weights(), module(as_tensor(pixels)).numpy()
    graph, folded = for_inference(module.graph, weights)
    equalised, quantisation = calibrate(graph, folded, observe(graph, folded, pixels))
    for runtime in RUNTIMES:
        content = model_file(architecture, weights, Target(runtime=runtime))
        np.testing.assert_allclose(load_model(content, 1)(pixels), exact, atol=2e-3, rtol=2e-3)
        assert load(content, Target(runtime=runtime, batch=3).plain()).run()[0].shape == (3, *exact.shape[1:])
        int8 = encode(graph, equalised, Target(runtime=runtime, precision="int8"), quantisation)
        assert np.linalg.norm(load_model(int8, 1)(pixels) - exact) < 0.3 * np.linalg.norm(exact)


def test_suppression_keeps_the_best_of_each_class_at_each_place():
    corners = [[0.1, 0.1, 0.5, 0.5], [0.12, 0.1, 0.5, 0.5], [0.6, 0.6, 1.2, 0.9], [1.1, 0, 1.3, 1], [0, 0, 1, 1]]
    logits = [[1, 0], [2, -9], [-1, -9], [5, 5], [-4, -4]]
    found = select_boxes(np.hstack([corners, logits], dtype=np.float32).T, most=100)
    expected = [[0, 0.8808, 0.11184, 0.1, 0.5, 0.5], [1, 0.5, 0.1, 0.1, 0.5, 0.5], [0, 0.2689, 0.6, 0.6, 1, 0.9]]
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert select_boxes(np.full((6, 3), -9, np.float32), most=100).shape == (0, 6)
