"""Two models on the same test images, whatever their task."""

from math import erfc, sqrt

import numpy as np
from safetensors.numpy import load_file

from search_engine.datasets.dataset import Dataset, DatasetInfo
from search_engine.detection.scenes import judge
from search_engine.detection.scoring import Evaluation
from search_engine.detection.spec import AveragePrecision
from search_engine.reports.comparison import PairedTest, paired_test, right_on_test
from search_engine.store import Store
from search_engine.training.spec import Trained


def _detector_on_test(trained: Trained, data: Dataset, store: Store) -> tuple[np.ndarray, np.ndarray]:
    """Its mAP on each resampled split, and whether it finds each true box."""
    assert isinstance(trained.val, AveragePrecision)
    indices, found = data.indices("test"), load_file(store.path(trained.predictions))["test"]
    images = zip(indices, found, strict=True)
    missed = [judge(data.boxes.of(index), rows, trained.val.best_score)[1] for index, rows in images]
    return Evaluation(data, indices, found).resampled(), ~np.concatenate(missed)


def paired_difference(first: Trained, second: Trained, info: DatasetInfo, store: Store) -> PairedTest:
    """For detectors, the counts are of true boxes, and the test is a paired bootstrap of mAP over the images."""
    if not info.boxes:
        return paired_test(right_on_test(first, info, store), right_on_test(second, info, store))
    data, gain = Dataset(info, store), second.test.value - first.test.value
    (before, found_before), (after, found_after) = (_detector_on_test(one, data, store) for one in (first, second))
    p_value = erfc(abs(gain) / max((after - before).std(), 1e-9) / sqrt(2))
    return paired_test(found_before, found_after)._replace(points=100 * gain, p_value=p_value)
