"""The lists of an audit, for the page and the API. An entry is built only when its page is shown."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from search_engine.datasets import findings
from search_engine.datasets.dataset import SPLITS, Split
from search_engine.datasets.dataset import Dataset as StoredDataset
from search_engine.detection.scenes import Scene, true_scene
from search_engine.errors import InputError
from search_engine.schema import Spec
from webapp.datasets.models import Dataset
from webapp.files import get_store

T = TypeVar("T")
GROUPS = ("duplicates", "conflicts", "leaks")
_SHOWN_OF_A_GROUP = 12


class DatasetImage(Spec):
    """With boxes it has a `scene`, and its `label` is the rarest class in it, if any."""

    index: int
    path: str
    label: str
    split: Split
    scene: Scene | None = None


class ImageGroup(Spec):
    """Copies of one picture. Of a large group, `images` has the first of each label and split, and then a few more."""

    size: int
    images: tuple[DatasetImage, ...]


class AuditSummary(Spec):
    """`imbalance` is the largest class over the smallest. Duplicates, conflicts and leaks are counted in groups."""

    images: int
    classes: dict[str, int]
    imbalance: float
    skipped: int
    duplicates: int
    conflicts: int
    leaks: int
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    mirror_evidence: str


class Mapped(Sequence[T]):
    def __init__(self, build: Callable[[Any], T], sources: Sequence[Any] | np.ndarray) -> None:
        self._build, self._sources = build, sources

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, index: Any) -> Any:
        found = self._sources[index]
        return list(map(self._build, found)) if isinstance(index, slice) else self._build(found)


class AuditView:
    def __init__(self, dataset: Dataset) -> None:
        if not dataset.info:
            raise InputError(dataset.error or "The dataset is still being read.", "dataset")
        self.data = StoredDataset(dataset.info, get_store())

    def summary(self) -> AuditSummary:
        info, audit = self.data.info, self.data.audit
        return AuditSummary(
            images=info.images,
            classes=info.class_sizes,
            imbalance=round(findings.imbalance(info), 2),
            skipped=len(audit.skipped),
            duplicates=len(audit.duplicates),
            conflicts=len(audit.conflicts),
            leaks=len(audit.leaks),
            warnings=tuple(findings.warnings(self.data)),
            notes=tuple(audit.notes),
            mirror_evidence=findings.mirror_evidence(info),
        )

    def _image(self, index: int) -> DatasetImage:
        data = self.data
        label, split = (*data.info.classes, "")[data.labels[index]], SPLITS[data.splits[index]]
        scene = true_scene(data, index) if data.info.boxes else None
        return DatasetImage(index=int(index), path=data.audit.paths[index], label=label, split=split, scene=scene)

    def images(self, label: str = "", split: str = "") -> Sequence[DatasetImage]:
        """The classes take turns, so that the first page shows them all."""
        data, chosen = self.data, np.ones(len(self.data.labels), bool)
        for field, value, names in (("label", label, data.info.classes), ("split", split, SPLITS)):
            if value and value not in names:
                raise InputError(f"The dataset has no {field} “{value}”.", field)
        if label:
            chosen &= data.shows(data.info.classes.index(label))
        if split:
            chosen &= data.splits == SPLITS.index(split)
        indices = np.flatnonzero(chosen)
        indices = indices[np.argsort(data.labels[indices], kind="stable")]
        sizes = np.bincount(data.labels[indices])
        turns = np.arange(len(indices)) - np.repeat(sizes.cumsum() - sizes, sizes)
        return Mapped(self._image, indices[np.argsort(turns, kind="stable")])

    def _group(self, members: tuple[int, ...]) -> ImageGroup:
        firsts = {(self.data.labels[at], self.data.splits[at]): at for at in reversed(members)}
        shown = list(dict.fromkeys([*firsts.values(), *members]))[:_SHOWN_OF_A_GROUP]
        return ImageGroup(size=len(members), images=tuple(map(self._image, sorted(shown))))

    def groups(self, kind: str) -> Sequence[ImageGroup]:
        return Mapped(self._group, getattr(self.data.audit, kind))
