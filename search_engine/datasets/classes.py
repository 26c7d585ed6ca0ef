"""The one map from names to classes, which serves every split."""

import re
from collections import Counter, defaultdict

from search_engine.datasets import limits
from search_engine.datasets.listing import Item, Listing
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


def class_names(listing: Listing, items: list[Item]) -> list[str]:
    present = {item.label for item in items}
    if len(present) < 2:
        found = f"only the class {present.pop()!r}" if present else "no labelled image"
        skipped = listing.skipped
        why = f" {len(skipped):,} skipped, such as {skipped[0].path}: {skipped[0].reason}." if skipped else ""
        raise InputError(
            f"The dataset has {found}. It needs two or more classes, as folders or in a CSV of labels.{why}", "data"
        )
    limits.check_limit(len(present), limits.MAX_CLASSES, "classes")
    listed = [name for name in dict.fromkeys(listing.classes) if name in present]
    return listed + sorted(present - set(listed), key=_natural)
