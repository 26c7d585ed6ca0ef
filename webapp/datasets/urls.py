from django.urls import path

from webapp.datasets import thumbnails, views

urlpatterns = [
    path("", views.datasets, name="datasets"),
    path("<int:dataset_id>/", views.dataset, name="dataset"),
    path("<int:dataset_id>/mirror/", views.mirror, name="mirror-dataset"),
    path("<int:dataset_id>/delete/", views.delete, name="delete-dataset"),
    path("<int:dataset_id>/images/<int:index>/", thumbnails.image, name="dataset-image"),
]
