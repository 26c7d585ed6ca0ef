"""What a detector finds on the test split."""

from safetensors.numpy import load_file

from search_engine.datasets.dataset import Dataset, DatasetInfo
from search_engine.detection.scenes import Scene, judge, judged_scene
from search_engine.detection.spec import AveragePrecision
from search_engine.schema import Spec
from search_engine.store import Store
from search_engine.training.spec import Trained


class ClassPrecision(Spec):
    """On the test split, in which the class has this many `boxes`."""

    label: str
    boxes: int
    ap: float | None
    ap50: float | None


class TestScene(Spec):
    """`index` is the image's place in its dataset."""

    index: int
    path: str
    scene: Scene


class Detections:
    """Boxes count from the score that did best on the validation split."""

    def __init__(self, trained: Trained, info: DatasetInfo, store: Store) -> None:
        assert isinstance(trained.val, AveragePrecision) and isinstance(trained.test, AveragePrecision)
        self.score, self.least_score, self._data = trained.test, trained.val.best_score, Dataset(info, store)
        found = load_file(store.path(trained.predictions))["test"]
        self._found = dict(zip(self._data.indices("test").tolist(), found, strict=True))

    def by_class(self) -> list[ClassPrecision]:
        info, score = self._data.info, self.score
        rows = zip(info.classes, info.counts["test"], score.by_class, score.ap50_by_class, strict=True)
        return [ClassPrecision(label=label, boxes=boxes, ap=ap, ap50=ap50) for label, boxes, ap, ap50 in rows]

    def worst_first(self) -> list[int]:
        def mistakes(index: int) -> int:
            kinds, missed = judge(self._data.boxes.of(index), self._found[index], self.least_score)
            return kinds.count("false") + int(missed.sum())

        return sorted(self._found, key=mistakes, reverse=True)

    def scene(self, index: int) -> TestScene:
        scene = judged_scene(self._data, index, self._found[index], self.least_score)
        return TestScene(index=index, path=self._data.audit.paths[index], scene=scene)
