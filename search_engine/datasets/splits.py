"""Stratified splits that keep each group of duplicates on one side."""

import numpy as np

from search_engine.datasets.dataset import SPLITS
from search_engine.datasets.duplicates import members_of

TRAIN, VAL, TEST = range(len(SPLITS))
UNASSIGNED = -1
HELD_OUT_SHARE = 0.1
MAX_HELD_OUT = 10_000


def complete_splits(given: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Keep the user's splits, and take each missing one out of the training images."""
    splits = np.where(given == UNASSIGNED, TRAIN, given).astype(np.int8)
    missing = [split for split in (VAL, TEST) if not (splits == split).any()]
    left = np.bincount(labels[splits == TRAIN], minlength=labels.max() + 1)
    share = min(HELD_OUT_SHARE, MAX_HELD_OUT / max(1, left.sum()))
    quota = np.maximum(1, np.round(left * share)).astype(int)
    wanted = {split: quota.copy() for split in missing}
    free = [members for members in members_of(groups) if (splits[members] == TRAIN).all()]
    for position in np.random.default_rng(0).permutation(len(free)):
        members = free[position]
        label = labels[members[0]]
        # A picture filed under two labels cannot grade a model, and every class keeps something to train on.
        if not missing or (labels[members] != label).any() or left[label] <= len(members):
            continue
        split = max(missing, key=lambda split: wanted[split][label])
        untouched = wanted[split][label] == quota[label]
        if len(members) <= wanted[split][label] or (untouched and len(members) <= left[label] / 3):
            splits[members] = split
            wanted[split][label] -= len(members)
            left[label] -= len(members)
    return splits
