import numpy as np
import pytest

from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph
from search_engine.architecture.presets import PRESETS
from search_engine.errors import InputError
from search_engine.spaces.builtin import SPACES, builtin_space
from search_engine.spaces.factorised import FactorisedSpace, StageSpace


def macs(space, choices):
    return count(build_graph(space.architecture(choices, 3, 10)).layers).macs


def test_the_papers_space_is_built_around_mobilenet_v2():
    space = builtin_space("mnasnet", (224, 224))
    assert space.architecture(space.reference.choices, 3, 1000) == PRESETS["mobilenet-v2"]
    assert np.prod([len(d.options) for d in space.decisions if d.group == "Stage 4"]) == 432


@pytest.mark.parametrize("name", SPACES)
def test_the_extremes_bound_random_networks(name):
    space = builtin_space(name, (40, 60))
    ends = [macs(space, choices) for choices in [*space.extremes(), *dict(space.baselines()).values()]]
    draws = np.random.default_rng(0).integers(
        [len(d.options) for d in space.decisions], size=(30, len(space.decisions))
    )
    assert all(min(ends) <= macs(space, tuple(choices)) <= max(ends) for choices in draws)
    assert type(space).parse(space.plain()) == space


def test_the_first_options_are_the_reference_and_sizes_are_ordered():
    space = FactorisedSpace(
        resolutions=[(24, 32), (8, 16)], stages=[StageSpace(widths=(24, 32, 8, 24), kernels=(5, 3))]
    )
    reference = space.architecture(space.reference.choices, 1, 2)
    assert (reference.resolution, reference.stages[0].width, reference.stages[0].kernel) == ((24, 32), 24, 5)
    assert [d.options for d in space.decisions if d.name == "width"] == [(8, 24, 32)]
    assert space.size == 12


def test_resolutions_follow_the_datas_shape():
    assert builtin_space("auto", (28, 28)).resolutions[0] == (28, 28)
    assert all(width > height for height, width in builtin_space("compact", (100, 200)).resolutions)


def test_a_block_with_no_usable_expansion_is_refused():
    with pytest.raises(InputError, match="bl needs an expansion"):
        StageSpace.parse({"widths": [8], "blocks": ["bl"], "expansions": [6]})
