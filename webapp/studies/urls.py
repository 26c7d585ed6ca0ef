from django.urls import path

from webapp.studies import api, scaling_views, views

urlpatterns = [
    path("studies/", views.study_list, name="studies"),
    path("studies/scale/", scaling_views.scale, name="scale"),
    path("studies/new/<slug:key>/", views.new_study, name="new-study"),
    path("studies/<int:study_id>/", views.study_detail, name="study"),
    path("studies/<int:study_id>/report.html", views.report, name="study-report"),
    path("studies/<int:study_id>/study.json", views.study_file, name="study-file"),
    *(path(f"studies/<int:study_id>/{v}/", views.act, {"verb": v}, name=f"study-{v}") for v in ("cancel", "delete")),
    path("searches/<int:search_id>/llr/", views.llr_results, name="search-llr"),
    path("searches/<int:search_id>/models/<int:number>/rank/", views.rank, name="model-rank"),
    path("api/searches/<int:search_id>/llr/", api.LlrView.as_view()),
    path("api/searches/<int:search_id>/models/<int:number>/rank/", api.RankView.as_view()),
]
