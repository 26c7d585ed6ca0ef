"""What each study asks for and concludes, on made-up results."""

import json

import numpy as np
import pytest

from search_engine.architecture.network import build_graph
from search_engine.architecture.presets import PRESETS
from search_engine.architecture.scaling import Scale
from search_engine.architecture.spec import Architecture, Stage
from search_engine.errors import InputError
from search_engine.jobs import Failed
from search_engine.search.config import SearchConfig
from search_engine.studies import STUDIES, parse_study
from search_engine.studies.html import report_html
from search_engine.studies.rank import intrinsic_rank
from search_engine.studies.scaling import FAMILY, GRID, HEIRS, LARGEST, ladder, small_baseline
from search_engine.training.spec import Accuracy
from tests.support.simulation import DATA, simulate
from tests.support.studies import searched, studied

BASE = small_baseline(DATA, 0.5)


def listed(networks, answer=simulate, space=None, **settings):
    space = {"kind": "fixed", "take": "all", "networks": networks, **(space or {})}
    return searched(SearchConfig.parse({"space": space, "trials": 99, **settings}), answer)


@pytest.mark.parametrize("key", STUDIES)
def test_every_study_ends_with_figures_and_tables(key):
    _, sections = studied(key)
    assert any(section.figure and section.figure["data"] for section in sections.values())
    assert any(section.table for section in sections.values())
    json.dumps([section.model_dump() for section in sections.values()], allow_nan=False)
    assert "<b>x" not in report_html("<b>x", "", list(sections.values()))


def test_a_list_is_trained_whole_and_alike_whatever_its_cost_and_one_failure_loses_only_itself():
    networks = [Scale(width=width).apply(BASE) for width in (1, 2, 4, 8)]

    def answer(job):
        broken = job.kind == "train" and job.architecture == networks[1]
        return Failed(reason="No.") if broken else simulate(job)

    search, asked = listed(networks, answer, {"titles": list("abcd")}, trial_epochs=2)
    assert [(t.job.epochs, t.job.parent) for t in asked if t.job.kind == "train"] == [(2, None)] * 4
    assert [(c.name, bool(c.exported)) for c in search.candidates] == list(zip("abcd", (1, 0, 1, 1), strict=True))
    assert search.state.recommended == 1


def test_the_grid_keeps_to_the_constraint_and_its_best_point_gives_the_family():
    def wide_is_good(job):
        result = simulate(job)
        wide = job.kind == "train" and Accuracy(correct=job.architecture.stages[-1].width, total=1000)
        return result.replace(val=wide) if wide else result

    grid = parse_study({"study": "scaling"}).grid.values()
    assert len(grid) > 12 and all(1.899 < s.depth * s.width**2 * s.resolution**2 < 2.101 for s in grid)
    runs, sections = studied("scaling", wide_is_good, phis=[2], inherit=False, target_ms=None)
    assert list(runs) == [GRID, FAMILY]
    assert sections["Step one: alpha, beta and gamma"].lines[0].cells[:3] == (1, 1.4, 1)
    assert runs[FAMILY].networks[1] == Scale(width=1.96).apply(BASE)
    assert "only width" in sections["Step two: the family against MACs"].finding


def test_single_axes_grow_as_much_as_the_compound_and_heirs_have_a_search_of_their_own():
    runs, _ = studied("scaling", bases=(1.2, 1.1, 1.15), phis=[2], target_ms=None)
    macs = {row.name: row.macs for row in runs[FAMILY].view.rows}
    assert all(
        2.8 < macs[f"{way}, phi 2"] / macs["Baseline"] < 4.6 for way in ("Compound", "Depth", "Width", "Resolution")
    )
    search, asked = searched(runs[HEIRS].view.config)
    assert [task.job.parent for task in asked if task.step == "trial"] == [search.reference.primer.weights] * 2


@pytest.mark.parametrize("target_ms", [0.3, 2, 1e6])
def test_the_largest_model_within_a_measured_latency_is_found_in_few_timings(target_ms):
    networks = list(dict.fromkeys(ladder(BASE, Scale(depth=1.2, width=1.1, resolution=1.15)).values()))
    search, asked = listed(networks, space={"take": "largest"}, reward={"target": target_ms})
    timings = [simulate(search.setup.measurement(search.reference).replace(architecture=n)) for n in networks]
    best = max(at for at, timing in enumerate(timings) if timing.latency_ms <= target_ms)
    assert [task.job.architecture for task in asked if task.step == "trial"] == [networks[best]]
    assert sum(task.step == "measure" for task in asked) < len(networks) / 4


def test_a_latency_that_nothing_fits_is_reported():
    config = parse_study({"study": "scaling", "bases": [2, 1, 1], "phis": [], "target_ms": 1e-4}).next_step(DATA, {})
    assert config[0] == LARGEST and "out of reach: the smallest" in searched(config[1])[0].state.message


def test_the_block_study_times_each_batch_and_trains_nothing():
    runs, sections = studied("blocks")
    assert [run.view.config.measure_on.batch for run in runs.values()] == [1, 4, 1]
    assert not any(run.view.trials for run in runs.values())
    name, macs, at_one, at_four, _ = sections["Latency over batch size, 16 wide"].lines[0].cells
    assert (name, at_one, at_four) == ("XX", macs / 1e6, macs / 4e6)


def test_each_ablation_changes_one_thing_and_its_searches_share_a_target():
    def pair(key):
        timing, first, second = (run.view for run in studied(key)[0].values())
        assert first.reward.target == pytest.approx(1.1 * timing.rows[0].latency_ms)
        assert {name for name, value in first.config if value != getattr(second.config, name)} <= {"reward", "space"}
        return first, second

    soft, hard = pair("constraint")
    assert (soft.reward.beta, hard.reward.alpha, hard.reward.beta, hard.reward.target) == (
        -0.07,
        0,
        -1,
        soft.state.target,
    )
    _, alone = pair("objective")
    assert (alone.reward.alpha, alone.reward.beta) == (0, 0) and alone.reward.target > alone.state.reachable[1]
    with_se, without = (" ".join(s for row in view.rows for s in row.stages) for view in pair("se"))
    assert "SE" in with_se and "SE" not in without
    mixed, same = ([len({s.split(",")[0] for s in row.stages}) for row in view.rows] for view in pair("factorisation"))
    assert max(mixed) > 1 == max(same)


def test_layer_variants_keep_the_networks_sizes():
    found, *variants = studied("layer-types", network="mnasnet-a1")[0]["Variants"].networks
    assert found.resolution == DATA.resolution and found.stages == PRESETS["mnasnet-a1"].stages
    assert [{(s.expansion, s.kernel) for s in v.stages} for v in variants] == [{(3, 3)}, {(3, 5)}, {(6, 3)}, {(6, 5)}]
    assert all([(s.width, s.layers) for s in v.stages] == [(s.width, s.layers) for s in found.stages] for v in variants)


def test_scaling_down_and_searching_again_meet_the_same_smaller_target():
    runs, _ = studied("scale-or-search")
    target, rows = 0.6 * runs["Search"].view.recommended.latency_ms, runs["Trained alike"].view.rows
    assert [row.name for row in rows] == ["Searched again", "Scaled down"]
    assert all(row.latency_ms <= target and row.trial.epochs == 5 for row in rows) and rows[1].latency_ms > 0.7 * target


def test_the_intrinsic_rank_finds_a_kernel_of_low_rank():
    network = Architecture(stages=[Stage(block="xx", width=32, skip="projection", stride=2)] * 2)
    rng = np.random.default_rng(0)
    shapes = {name: shape for layer in build_graph(network).layers for name, shape in layer.weight_shapes.items()}
    weights = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    weights["stage2/layer1/conv2.weight"] = (rng.normal(size=(32, 3)) @ rng.normal(size=(3, 288))).reshape(32, 32, 3, 3)
    section = intrinsic_rank(network, weights)
    assert [(line.cells[2] <= 3, "BL or DW" in line.cells[4]) for line in section.lines] == [
        (False, False),
        (True, True),
    ]
    assert all(trace["y"][0] == trace["x"][-1] == 1 for trace in section.figure["data"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"study": "scale"}, "no study 'scale'; choose from scaling"),
        ({"study": "scaling", "network": "b0"}, "network: there is no preset 'b0'"),
        ({"study": "scaling", "network": {"stages": [{"width": 0}]}}, r"network\.stages\.0\.width"),
        ({"study": "scaling", "bases": [1, 1, 1], "phis": []}, "give values of phi or a target"),
        ({"study": "multipliers", "cut_from": "mobilenet-v2"}, "only for that preset"),
        ({"study": "se", "space": "pretrained"}, "needs a space of stages"),
        ({"study": "se", "epoch": 3}, "epoch"),
    ],
)
def test_bad_settings_name_their_cause(settings, message):
    with pytest.raises(InputError, match=message):
        parse_study(settings)
