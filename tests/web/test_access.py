import re

import pytest
from django.conf import settings
from django.urls import URLPattern, get_resolver

from webapp.accounts.models import SignInLink, User
from webapp.hosts.attaching import FILE_NAME


def every_path(patterns=None, prefix="/"):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        text = prefix + re.sub(r"\(\?P<\w+>[^)]*\)|<[^>]+>", "1", str(entry.pattern)).strip("^$")
        yield from [text] if isinstance(entry, URLPattern) else every_path(entry.url_patterns, text)


def test_a_stranger_gets_nothing_but_the_health_check_the_agents_source_and_the_sign_in_page(client, start):
    start()
    paths = set(every_path()) - {"/healthz", "/sign-in/", f"/agent/{FILE_NAME}", r"/api/[\s\S]*/"}
    assert len(paths) > 30
    for path in paths:
        for response in (client.get(path), client.post(path)):
            assert response.status_code in (401, 405) or response.url.startswith("/sign-in/"), path
    assert client.get("/api/nothing/").json() == {"detail": "Not found."}
    assert client.get("/healthz").status_code == 503
    assert client.get("/sign-in/").status_code == 200


def test_the_defaults_are_safe(client):
    assert len(settings.SECRET_KEY) >= 50
    assert (settings.HOME.path / "secrets" / "django").stat().st_mode & 0o077 == 0
    assert client.get("/healthz", headers={"Host": "elsewhere.example"}).status_code == 400


def test_the_first_link_makes_an_administrator_and_works_once(client):
    link = f"/welcome/{SignInLink.issue()}/"
    assert "Your first search" in client.get(link, follow=True).text
    assert User.objects.get().is_superuser
    client.logout()
    assert "has been used" in client.get(link, follow=True).text


def test_a_password_can_be_set_and_then_signs_in(client):
    client.get(f"/welcome/{SignInLink.issue()}/")
    client.post("/account/", dict.fromkeys(("new_password1", "new_password2"), "a long phrase"))
    assert "old_password" in client.get("/account/").text
    client.logout()
    assert client.post("/sign-in/", {"username": "admin", "password": "a long phrase"}).url == "/"


def test_a_wrong_token_is_refused(client):
    assert client.get("/api/searches/", headers={"Authorization": "Bearer wrong"}).status_code == 401


@pytest.mark.parametrize(("name", "allowed"), [("owner", True), ("admin", True), ("teammate", False)])
def test_only_the_owner_or_an_administrator_can_stop_a_search(name, allowed, start, api, browser):
    by_api, by_page = start(), start()
    assert api(name).get(f"/api/searches/{by_api.pk}/").status_code == 200
    assert api(name).post(f"/api/searches/{by_api.pk}/stop/").status_code == (200 if allowed else 403)
    assert browser(name).post(f"/searches/{by_page.pk}/stop/").status_code == (302 if allowed else 403)
    for search in (by_api, by_page):
        search.refresh_from_db()
        assert search.status == ("stopped" if allowed else "running")


@pytest.mark.parametrize(("name", "status"), [("admin", 201), ("owner", 403)])
def test_only_an_administrator_can_name_a_path_on_the_server(name, status, api, shapes):
    assert api(name).post("/api/datasets/", {"path": str(shapes)}).status_code == status
