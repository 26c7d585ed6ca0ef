"""The network that a user names: a preset, an architecture file or a bundle."""

from pathlib import Path
from typing import NamedTuple

from search_engine.architecture.presets import PRESETS
from search_engine.architecture.spec import Architecture, Detector
from search_engine.errors import InputError
from search_engine.export.bundle import Bundle, is_bundle
from search_engine.schema import read_document

# After a preset's name, this asks for the paper's detector for COCO.
_SSDLITE = "-ssdlite"


class Opened(NamedTuple):
    architecture: Architecture
    bundle: Bundle | None = None
    preset: str | None = None


def open_network(name: str) -> Opened:
    path = Path(name)
    if name in PRESETS:
        return Opened(PRESETS[name], preset=name)
    if (backbone := name.removesuffix(_SSDLITE)) in PRESETS:
        return Opened(
            PRESETS[backbone].replace(resolution=(320, 320), classes=91, detector=Detector()), preset=backbone
        )
    if not path.exists():
        raise InputError(f"{name} is not a file, a folder or a preset. The presets are {', '.join(PRESETS)}.")
    if is_bundle(path):
        bundle = Bundle(path)
        return Opened(bundle.architecture(), bundle)
    return Opened(Architecture.parse(read_document(path)))
