from django.urls import path

from webapp.hosts import agent_views
from webapp.hosts.attaching import FILE_NAME

urlpatterns = [
    path(FILE_NAME, agent_views.agent_file),
    path("claim/", agent_views.claim),
    path("jobs/<int:job_id>/<int:attempt>/model/", agent_views.model),
    path("jobs/<int:job_id>/<int:attempt>/alive/", agent_views.alive),
    path("jobs/<int:job_id>/<int:attempt>/result/", agent_views.result),
    path("reference/", agent_views.reference_job),
    path("reference/model/", agent_views.reference_model),
    path("reference/result/", agent_views.reference_result),
]
