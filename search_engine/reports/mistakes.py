"""Where a model goes wrong on the test split."""

from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from search_engine.datasets.dataset import Dataset, DatasetInfo
from search_engine.schema import Spec
from search_engine.store import Store
from search_engine.training.spec import Trained

MOST_CLASSES_SHOWN = 24


class Mistake(Spec):
    """`index` is the image's place in its dataset, and `answer` the label that the model gave it."""

    index: int
    path: str
    label: str
    answer: str


class Confusion(Spec):
    """`counts[true][given]`. Of a great many classes it has the most confused; `totals` counts all their images."""

    classes: tuple[str, ...]
    counts: tuple[tuple[int, ...], ...]
    totals: tuple[int, ...]


class TestResults(NamedTuple):
    confusion: Confusion
    mistakes: list[Mistake]


def results_on_test(trained: Trained, info: DatasetInfo, store: Store) -> TestResults:
    data, names = Dataset(info, store), info.classes
    indices = data.indices("test")
    labels, answers = data.labels[indices], load_file(store.path(trained.predictions))["test"]
    wrong = np.flatnonzero(labels != answers)
    involved = np.bincount(np.concatenate([labels[wrong], answers[wrong]]), minlength=len(names))
    shown = np.sort(np.argsort(-involved, kind="stable")[:MOST_CLASSES_SHOWN])
    confusion = Confusion(
        classes=tuple(names[at] for at in shown),
        counts=((labels == shown[:, None]).astype(int) @ (answers[:, None] == shown)).tolist(),
        totals=tuple(info.counts["test"][at] for at in shown),
    )
    mistakes = [
        Mistake(
            index=indices[at], path=data.audit.paths[indices[at]], label=names[labels[at]], answer=names[answers[at]]
        )
        for at in wrong
    ]
    return TestResults(confusion, mistakes)
