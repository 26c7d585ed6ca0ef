"""What a detector scores."""

from search_engine.schema import Spec


class AveragePrecision(Spec):
    """`value` is COCO's mAP: the mean over classes, and over IoUs from 0.5 to 0.95. Its 95% `interval` is from
    resampling the images. `best_score` is the least score to show for the best balance of misses and false boxes.

    A size or a class is None where the split has no such box. Sizes are COCO's, in the original images' pixels.
    """

    value: float
    interval: tuple[float, float]
    ap50: float
    ap75: float
    small: float | None
    medium: float | None
    large: float | None
    by_class: tuple[float | None, ...]
    ap50_by_class: tuple[float | None, ...]
    best_score: float

    @property
    def loss(self) -> float:
        """Tells apart detectors with the same mAP."""
        return 1 - self.ap50
