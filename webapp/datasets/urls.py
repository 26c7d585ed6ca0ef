from django.urls import path

from webapp.datasets import views

urlpatterns = [
    path("", views.datasets, name="datasets"),
    path("<int:dataset_id>/", views.dataset, name="dataset"),
]
