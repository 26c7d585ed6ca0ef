"""The one map from names to classes, which serves every split."""

import re
from collections import Counter, defaultdict

from search_engine.datasets import limits
from search_engine.datasets.listing import UNLABELLED, Item, Listing
from search_engine.errors import InputError


def merge_spellings(listing: Listing) -> None:
    """Make train/Cat and test/cat one class. Two folders side by side, and the letters A and a, stay apart."""
    uses = Counter((item.label, item.split) for item in listing.items)
    spellings = defaultdict(list)
    for (label, split), _ in uses.most_common():
        spellings[label.casefold()].append((label, split))
    usual = {}
    for found in spellings.values():
        first, *others = dict.fromkeys(label for label, _ in found)
        side_by_side = len({split for _, split in found}) < len(found)
        if others and (not side_by_side or (listing.typed and len(first) > 1)):
            usual.update(dict.fromkeys(others, first))
    if usual:
        listing.items = [item._replace(label=usual.get(item.label, item.label)) for item in listing.items]
        listing.notes += [f"“{other}” is taken as the class “{first}”." for other, first in usual.items()]


def _natural(name: str) -> tuple[list[int | str], str]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d{1,30})", name))], name


def _refusal(listing: Listing, found: str) -> InputError:
    skipped = sorted(listing.skipped, key=lambda entry: entry.reason == UNLABELLED)
    why = f" {len(skipped):,} skipped, such as {skipped[0].path}: {skipped[0].reason}." if skipped else ""
    return InputError(f"The dataset has {found}.{why}", "data")


def _ordered(listing: Listing, present: set[str]) -> list[str]:
    limits.check_limit(len(present), limits.MAX_CLASSES, "classes")
    listed = [name for name in dict.fromkeys(listing.classes) if name in present]
    return listed + sorted(present - set(listed), key=_natural)


def class_names(listing: Listing, items: list[Item]) -> list[str]:
    present = {item.label for item in items}
    if len(present) < 2:
        found = f"only the class {present.pop()!r}" if present else "no labelled image"
        raise _refusal(
            listing,
            f"{found}. It needs two or more classes, as folders or in a CSV of labels, "
            "or else boxes in COCO JSON, Pascal VOC XML or YOLO text",
        )
    return _ordered(listing, present)


def box_class_names(listing: Listing, items: list[Item]) -> tuple[list[str], dict[str, int]]:
    """Also gives the number for each spelling. Car and car are one class, unless a list of the classes has both."""
    uses = Counter(box.label for item in items for box in item.boxes if not box.crowd)
    if not uses:
        raise _refusal(listing, "no box that can be used")
    commonest: dict[str, str] = {}
    usual = {}
    for label, _ in uses.most_common():
        first = commonest.setdefault(label.casefold(), label)
        usual[label] = label if len(label) == 1 or {label, first} <= set(listing.classes) else first
        if usual[label] != label:
            listing.notes.append(f"“{label}” is taken as the class “{first}”.")
    if unused := [f"“{name}”" for name in dict.fromkeys(listing.classes) if name and name not in uses]:
        listing.notes.append(f"Classes left out for having no box: {len(unused):,}, such as {', '.join(unused[:5])}.")
    names = _ordered(listing, set(usual.values()))
    number_of = {name: number for number, name in enumerate(names)}
    return names, {label: number_of[name] for label, name in usual.items()}
