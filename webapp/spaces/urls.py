from django.urls import path

from webapp.spaces import views
from webapp.spaces.documents import FORMATS

urlpatterns = [
    path("", views.space_list, name="spaces"),
    path("preview/", views.preview, name="space-preview"),
    path("built-in/<slug:name>/", views.editor, name="built-in-space"),
    path("<int:space_id>/", views.editor, name="space"),
    path("<int:space_id>/copy/", views.copy, name="copy-space"),
    path("<int:space_id>/delete/", views.delete, name="delete-space"),
    *(
        path(f"{space}/space.{suffix}", views.export, {"file_format": suffix}, name=f"space-{suffix}")
        for space in ("<int:space_id>", "built-in/<slug:name>")
        for suffix in FORMATS
    ),
]
