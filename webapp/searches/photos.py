"""A trained model's answers for a photo of the user's."""

import base64
import io
from typing import IO, Any

from PIL import Image

from search_engine.datasets.images import open_image
from search_engine.detection.scenes import Scene, ShownBox
from search_engine.detection.spec import AveragePrecision
from search_engine.errors import InputError
from search_engine.standalone import Answer, Classifier
from webapp.searches import exports
from webapp.searches.trained_models import Model

_LABELS_SHOWN, _SHOWN_SIDE = 5, 900


def answers_for(model: Model, file: IO[bytes] | None) -> tuple[Image.Image, list[Answer]]:
    """The upright photo, with a classifier's likeliest labels or all of a detector's boxes."""
    model.with_weights()
    if file is None:
        raise InputError("Give an image.", "image")
    try:
        photo = open_image(file)
    except InputError as error:
        raise InputError(f"This file cannot be used: {error}.", "image") from None
    predictor = exports.predictor(model)
    if isinstance(predictor, Classifier):
        return photo, [Answer(*pair) for pair in predictor(photo)[:_LABELS_SHOWN]]
    return photo, predictor.answers(photo)


def shown_answers(model: Model, file: IO[bytes] | None) -> dict[str, Any]:
    photo, answers = answers_for(model, file)
    if not isinstance(val := model.with_weights().val, AveragePrecision):
        return {"answers": answers}
    classes = model.setup.data.classes
    boxes = [
        ShownBox.parse({**answer._asdict(), "number": classes.index(answer.label), "kind": "found"})
        for answer in answers
        if answer.score >= val.best_score
    ]
    scene, content = Scene(width=photo.width, height=photo.height, boxes=tuple(boxes)), io.BytesIO()
    # Sent back, as a browser cannot show every format, and might turn it another way.
    photo.thumbnail((_SHOWN_SIDE, _SHOWN_SIDE))
    photo.save(content, "jpeg", quality=85)
    source = f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
    return {"scene": scene, "source": source, "least_score": val.best_score}
