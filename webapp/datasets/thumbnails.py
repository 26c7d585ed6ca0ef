"""A dataset's images, as it keeps them."""

import io

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from search_engine.datasets.dataset import stored_pixels
from search_engine.datasets.images import from_pixels
from webapp.datasets.models import Dataset
from webapp.files import get_store

# Below this, JPEG's blocks would show when the page enlarges the image.
_LEAST_JPEG_SIDE = 96


def thumbnail(dataset: Dataset, index: int) -> HttpResponse:
    if not dataset.info or index >= dataset.info.images:
        raise Http404("There is no such image.")
    image, content = from_pixels(stored_pixels(dataset.info, get_store())[index]), io.BytesIO()
    kind = "png" if min(image.size) < _LEAST_JPEG_SIDE else "jpeg"
    image.save(content, kind, quality=88)
    return HttpResponse(content.getvalue(), f"image/{kind}", headers={"Cache-Control": "private, max-age=3600"})


@require_safe
def image(request: HttpRequest, dataset_id: int, index: int) -> HttpResponse:
    return thumbnail(get_object_or_404(Dataset, pk=dataset_id), index)
