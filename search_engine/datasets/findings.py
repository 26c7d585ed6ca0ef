"""The audit in sentences, for the page, the API and the command alike."""

from search_engine.datasets.dataset import SPLITS, Dataset, DatasetInfo

# From this ratio of the largest class to the smallest, accuracy can hide a class that is never recognised.
IMBALANCED = 3
_NAMED = 5


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(f"“{name}”" for name in names[:_NAMED]) + more


def _pictures(count: int) -> str:
    return "1 picture is" if count == 1 else f"{count:,} pictures are"


def imbalance(info: DatasetInfo) -> float:
    sizes = info.class_sizes.values()
    return max(sizes) / min(sizes)


def warnings(data: Dataset) -> list[str]:
    info, audit, found = data.info, data.audit, []
    unit, units = ("box", "boxes") if info.boxes else ("image", "images")
    if audit.leaks:
        found.append(
            f"{_pictures(len(audit.leaks))} in more than one of your splits, so {info.metric} will read too high."
        )
    if audit.conflicts:
        how = "there twice, with different boxes" if info.boxes else "filed under more than one label"
        found.append(f"{_pictures(len(audit.conflicts))} {how}.")
    if imbalance(info) >= IMBALANCED:
        sizes = info.class_sizes
        most, least = max(sizes, key=sizes.__getitem__), min(sizes, key=sizes.__getitem__)
        effect = f"Always answering “{most}” is right {sizes[most] / info.images:.0%} of the time."
        found.append(
            f"The classes are uneven: “{most}” has {sizes[most]:,} {units} and “{least}” has {sizes[least]:,}. "
            + ("In mAP they count alike." if info.boxes else effect)
        )
    for split, word in zip(SPLITS, ("training", "validation", "test"), strict=True):
        if lacking := [name for name, count in zip(info.classes, info.counts[split], strict=True) if not count]:
            found.append(f"The {word} split has no {unit} of {_some(lacking)}.")
    return found


def mirror_evidence(info: DatasetInfo) -> str:
    if not (check := info.mirror_check):
        return "There are too few images or classes to check whether it helps."
    change = f"{'cut' if check.gain > 0 else 'raised'} a quick classifier's error by {abs(check.gain):.1%}"
    verdict = "more" if abs(check.gain) > check.margin else "no more"
    return (
        f"Mirrored copies {change} on {check.images:,} held-out {'boxes' if info.boxes else 'images'}. "
        f"That is {verdict} than chance would ({check.margin:.1%})."
    )
