from django.urls import path

from webapp.hosts import agent_views

urlpatterns = [
    path("claim/", agent_views.claim),
    path("jobs/<int:job_id>/<int:attempt>/model/", agent_views.model),
    path("jobs/<int:job_id>/<int:attempt>/result/", agent_views.result),
]
