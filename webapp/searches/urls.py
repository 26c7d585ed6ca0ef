from django.urls import URLPattern, URLResolver, include, path

from webapp.searches import comparing, export_views, live_views, model_views, views

VERBS = ("stop", "resume", "extend", "cancel", "delete")
search: list[URLPattern | URLResolver] = [
    *live_views.urlpatterns,
    *(path(f"{verb}/", views.act, {"verb": verb}, name=f"search-{verb}") for verb in VERBS),
    path("trials.csv", views.trials_csv, name="search-csv"),
    path("report.html", views.report, name="search-report"),
    path("search.yaml", views.search_file, {"as_json": False}, name="search-yaml"),
    path("search.json", views.search_file, {"as_json": True}, name="search-json"),
    path("models/<int:number>/", include(model_views.urlpatterns + export_views.urlpatterns)),
]
urlpatterns = [
    path("", views.search_list, name="searches"),
    path("searches/import/", views.import_search, name="import-search"),
    path("searches/new/", views.new_search, name="new-search"),
    path("searches/reward/", views.reward_curve, name="reward-curve"),
    path("searches/compare/", include(comparing.urlpatterns)),
    path("searches/<int:like_id>/copy/", views.new_search, name="search-copy"),
    path("searches/<int:search_id>/", include(search)),
]
