"""The editor's controls, read from the engine's specs so that a new block or option appears by itself."""

from typing import Any

from search_engine.architecture.blocks import BLOCKS
from search_engine.architecture.spec import MAX_STAGES, Head, Stem
from search_engine.schema import Spec
from search_engine.spaces.factorised import StageSpace
from search_engine.spaces.pretrained import PretrainedSpace

_LABELS = {
    "blocks": "Operations",
    "se_ratios": "SE ratios",
    "hidden": "Hidden width",
    "depths": "Shares of layers",
    "stages_cut": "Stages cut off the end",
}
_USUAL_SE_RATIOS = (0, 0.25)


def _label(field: str, value: Any) -> str:
    if field == "blocks":
        return BLOCKS[value].title
    if field.startswith("kernel"):
        return f"{value}×{value}"
    return value.replace("_", " ") if isinstance(value, str) else f"{value:g}"


def _control(field: str, schema: dict[str, Any], suggested: dict[str, list[Any]]) -> dict[str, Any]:
    item = schema.get("items", schema)
    values = item.get("enum") or suggested.get(field, [])
    if "prefixItems" in item:
        kind = "sizes"
    elif "items" in schema:
        kind = "toggles" if values else "list"
    else:
        kind = "choice" if values else "flag" if schema.get("type") == "boolean" else "number"
    return {
        "field": field,
        "label": _LABELS.get(field, field.replace("_", " ").capitalize()),
        "kind": kind,
        "options": [{"value": value, "label": _label(field, value)} for value in values],
        "open": item.get("type") == "number",
        "optional": "anyOf" in schema,
    }


def _controls(spec: type[Spec], **suggested: list[Any]) -> list[dict[str, Any]]:
    fields = spec.model_json_schema()["properties"].items()
    return [_control(field, schema, suggested) for field, schema in fields if field not in ("name", "format", "kind")]


def catalogue() -> dict[str, Any]:
    expansions = sorted({expansion for block in BLOCKS.values() for expansion in block.expansions})
    pretrained = {control["field"]: control for control in _controls(PretrainedSpace)}
    resolutions = pretrained.pop("resolutions")
    pretrained["widths"]["label"] = "Shares of inner width"
    return {
        "stage": _controls(StageSpace, blocks=list(BLOCKS), expansions=expansions, se_ratios=list(_USUAL_SE_RATIOS)),
        "stem": _controls(Stem),
        "head": _controls(Head),
        "resolutions": resolutions,
        # Its reference is uncut whatever the lists' order, so only the backbone can be chosen for it.
        "pretrained": [control | {"starred": field == "backbones"} for field, control in pretrained.items()],
        "expansions": {name: block.expansions for name, block in BLOCKS.items()},
        "newStage": StageSpace(widths=(Stem().width,)).plain(),
        "maxStages": MAX_STAGES,
    }
