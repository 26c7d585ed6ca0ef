import sys
from unittest.mock import MagicMock, patch

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

from search_engine.architecture.network import build_graph
from search_engine.architecture.presets import PRESETS
from search_engine.backends.timm_weights import TIMM_MODELS, pretrained_weights, weights_file
from search_engine.backends.torch_module import GraphModule
from search_engine.errors import InputError
from search_engine.jobs import run_job
from search_engine.spaces.builtin import builtin_space
from search_engine.spaces.pretrained import PretrainedSpace
from search_engine.training.pretrained import keep_what_is_intact, starting_weights
from search_engine.training.recipes import default_recipe
from search_engine.training.spec import TrainJob
from search_engine.workplace import Workplace
from tests.support.networks import settled_module

SMALL = "mobilenet-v3-small"
IMAGES = torch.rand(2, 3, 64, 96, generator=torch.Generator().manual_seed(0)) * 255


@pytest.fixture(scope="module")
def timm():
    """Its models use nothing of torchvision, which cannot be installed beside every build of torch."""
    parts = (
        "",
        ".ops",
        ".ops.misc",
        ".models",
        ".models.feature_extraction",
        ".datasets",
        ".transforms",
        ".transforms.functional",
    )
    stand_ins = {f"torchvision{part}": MagicMock(FrozenBatchNorm2d=type("Unused", (), {})) for part in parts}
    sys.modules.update(stand_ins)
    import timm

    for name in stand_ins:
        del sys.modules[name]
    return timm


def ours(preset, weights):
    module = GraphModule(build_graph(PRESETS[preset].replace(resolution=IMAGES.shape[2:]))).eval().requires_grad_(False)
    module.load_weights(weights)
    return module


def theirs(model):
    mean, std = (torch.tensor(model.pretrained_cfg[name]).view(3, 1, 1) for name in ("mean", "std"))
    return model.eval().requires_grad_(False)((IMAGES / 255 - mean) / std)


@pytest.mark.parametrize("preset", TIMM_MODELS)
def test_timms_weights_in_a_folder_give_timms_outputs(preset, timm, tmp_path, monkeypatch):
    torch.manual_seed(0)
    model = (
        timm.create_model(TIMM_MODELS[preset], bn_momentum=0.9)
        if "resnet" not in preset
        else timm.create_model(TIMM_MODELS[preset], zero_init_last=False)
    )
    model(torch.randn(4, 3, 64, 64))  # so that the norms hold real statistics
    save_file(
        {name: value.numpy() for name, value in model.state_dict().items()},
        tmp_path / f"{TIMM_MODELS[preset]}.safetensors",
    )
    monkeypatch.setenv("ARCHSCOUT_WEIGHTS", str(tmp_path))
    expected = theirs(model)
    assert (expected[0] - expected[1]).abs().max() > 1e-2
    np.testing.assert_allclose(
        ours(preset, pretrained_weights(preset))(IMAGES), expected, atol=1e-4 * float(expected.abs().max())
    )


@pytest.mark.parametrize("preset", builtin_space("pretrained", (99, 99)).presets)
def test_the_hubs_weights_give_timms_outputs_also_with_their_channels_sorted(preset, timm):
    model = timm.create_model(TIMM_MODELS[preset])
    model.load_state_dict({name: torch.tensor(value) for name, value in load_file(weights_file(preset)).items()})
    stock = pretrained_weights(preset)
    resorted = starting_weights(preset, PRESETS[preset]) | {
        name: stock[name] for name in ("logits.weight", "logits.bias")
    }
    for weights in (stock, resorted):
        np.testing.assert_allclose(ours(preset, weights)(IMAGES), theirs(model), atol=2e-3)


@pytest.mark.parametrize(("content", "message"), [(None, "are not at"), (b"text", "does not hold timm's weights")])
def test_missing_or_damaged_weights_are_named(content, message, tmp_path, monkeypatch):
    monkeypatch.setenv("ARCHSCOUT_WEIGHTS", str(tmp_path))
    if content:
        (tmp_path / f"{TIMM_MODELS[SMALL]}.safetensors").write_bytes(content)
    with pytest.raises(InputError, match=message):
        pretrained_weights(SMALL)


def test_a_failed_download_says_how_to_do_without_it():
    offline = patch.multiple(
        "huggingface_hub", try_to_load_from_cache=lambda *_: None, hf_hub_download=MagicMock(side_effect=OSError)
    )
    with offline, pytest.raises(InputError, match=r"could not be downloaded.*ARCHSCOUT_WEIGHTS"):
        weights_file(SMALL)


def test_the_uncut_networks_are_the_presets():
    space = PretrainedSpace(resolutions=[(224, 224)])
    assert all(space.architecture(c, 1, 1000) == PRESETS[space.pretrained(c)] for _, c in space.baselines())


def test_every_cut_network_has_pretrained_weights_for_every_layer():
    space = builtin_space("pretrained", (99, 99))
    for choices in np.random.default_rng(0).integers(
        [len(d.options) for d in space.decisions], size=(40, len(space.decisions))
    ):
        architecture = space.architecture(tuple(choices), 3, 5)
        weights = starting_weights(space.pretrained(choices), architecture)
        for name, shape in (
            entry for layer in build_graph(architecture).layers for entry in layer.weight_shapes.items()
        ):
            assert all(np.less_equal(shape, weights[name].shape)), name


def test_fixing_the_norms_changes_no_output():
    module = settled_module(PRESETS[SMALL].replace(resolution=IMAGES.shape[2:]))
    before = module(IMAGES)
    keep_what_is_intact(module, SMALL)
    np.testing.assert_allclose(module(IMAGES), before, atol=1e-4)


def test_fine_tuning_learns_at_once_and_keeps_the_early_layers(shapes_info, store):
    architecture = PRESETS[SMALL].replace(resolution=(48, 48), classes=3)
    job = TrainJob(
        architecture=architecture,
        data=shapes_info,
        recipe=default_recipe(shapes_info, True),
        epochs=2,
        pretrained=SMALL,
    )
    result = run_job(job, Workplace(store, "a"))
    before, after = starting_weights(SMALL, architecture), load_file(store.path(result.weights))
    changed = {name for name in after if not np.array_equal(before[name], after[name])}
    assert result.val.value > 0.9 and "stage5/layer1/expand.weight" in changed
    assert not [name for name in changed if name.startswith(("stem", "stage1", "stage2")) or "running_" in name]
