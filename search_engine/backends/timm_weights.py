"""timm's ImageNet weights, from the Hugging Face hub or a folder, under our layers' names."""

import os
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file

from search_engine.architecture.network import build_graph
from search_engine.architecture.presets import PRESETS
from search_engine.backends.weights import Weights
from search_engine.errors import InputError

TIMM_MODELS = {
    "mobilenet-v2": "mobilenetv2_100.ra_in1k",
    "mobilenet-v3-small": "mobilenetv3_small_100.lamb_in1k",
    "mobilenet-v3-large": "mobilenetv3_large_100.ra_in1k",
    "mnasnet-a1": "semnasnet_100.rmsp_in1k",
    "mnasnet-b1": "mnasnet_100.rmsp_in1k",
    "mobilenet-v1": "mobilenetv1_100.ra4_e3600_r224_in1k",
    "efficientnet-b0": "efficientnet_b0.ra_in1k",
    "resnet-18": "resnet18.a1_in1k",
    "resnet-50": "resnet50.a1_in1k",
}
FOLDER_SETTING = "ARCHSCOUT_WEIGHTS"

# A weights file is sorted by name. These give the order in which timm runs its modules, which is the order of ours.
_TOP = "conv_stem conv1 bn1 blocks layer1 layer2 layer3 layer4 conv_head bn2 classifier fc"
_INVERTED = "conv_pw bn1 conv_dw bn2 se.conv_reduce se.conv_expand conv_pwl bn3"
_OTHER = "conv conv1 conv_dw bn1 se.conv_reduce se.conv_expand conv_pw conv2 bn2 conv3 bn3 downsample.0 downsample.1"


def _running_order(modules: set[str]) -> list[str]:
    def position(module: str) -> tuple[int, ...]:
        top, *rest = module.split(".")
        indices = rest[: 2 if top == "blocks" else 1]
        if not indices:
            return (_TOP.split().index(top),)
        order = _INVERTED if ".".join([top, *indices, "conv_pwl"]) in modules else _OTHER
        return _TOP.split().index(top), *map(int, indices), order.split().index(".".join(rest[len(indices) :]))

    return sorted(modules, key=position)


def from_timm(preset: str, tensors: Weights) -> Weights:
    layers = [layer for layer in build_graph(PRESETS[preset]).layers if layer.weight_shapes]
    modules = _running_order({name.rpartition(".")[0] for name in tensors})
    weights = {}
    for layer, module in zip(layers, modules, strict=True):
        for name, shape in layer.weight_shapes.items():
            weights[name] = tensors[f"{module}.{name.rpartition('.')[2]}"].astype("float32")
            if weights[name].shape != shape:
                raise ValueError(f"{module} has the shape {weights[name].shape}, not {shape}")
    return weights


def weights_file(preset: str) -> Path:
    if not (model := TIMM_MODELS.get(preset)):
        raise InputError(f"There are pretrained weights only for {', '.join(TIMM_MODELS)}.")
    if folder := os.environ.get(FOLDER_SETTING):
        places = [Path(folder, f"{model}.safetensors"), Path(folder, model, "model.safetensors")]
        if not (found := next((place for place in places if place.is_file()), None)):
            raise InputError(f"The pretrained weights of {preset} are not at {places[0]}.")
        return found
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    where = f"timm/{model}", "model.safetensors"
    try:
        cached = try_to_load_from_cache(*where)
        return Path(cached if isinstance(cached, str) else hf_hub_download(*where))
    except Exception as error:  # the hub's client passes on its HTTP library's errors
        raise InputError(
            f"The pretrained weights of {preset} could not be downloaded from huggingface.co/{where[0]} "
            f"({type(error).__name__}). Put {model}.safetensors in a folder, and name that in {FOLDER_SETTING}."
        ) from None


def pretrained_weights(preset: str) -> Weights:
    path = weights_file(preset)
    try:
        return from_timm(preset, load_file(path))
    except (SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"{path} does not hold timm's weights of {preset}: {error}") from None
