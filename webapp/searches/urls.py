from django.urls import URLPattern, URLResolver, include, path

from webapp.searches import export_views, model_views, views

search: list[URLPattern | URLResolver] = [
    path("", views.search_page, name="search"),
    path("progress/", views.progress, name="search-progress"),
    path("trials/", views.trials, name="search-trials"),
    path("figures/", views.figures, name="search-figures"),
    path("stop/", views.switch, {"running": False}, name="search-stop"),
    path("resume/", views.switch, {"running": True}, name="search-resume"),
    path("trials.csv", views.trials_csv, name="search-csv"),
    path("report.html", views.report, name="search-report"),
    path("models/<int:number>/", include(model_views.urlpatterns + export_views.urlpatterns)),
]
urlpatterns = [
    path("", views.search_list, name="searches"),
    path("searches/import/", views.import_search, name="import-search"),
    path("searches/new/", views.new_search, name="new-search"),
    path("searches/<int:like_id>/copy/", views.new_search, name="search-copy"),
    path("searches/<int:search_id>/", include(search)),
]
