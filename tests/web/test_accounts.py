import re
from datetime import timedelta

import pytest
from django.db.models import F
from django.test import Client

from webapp.accounts.models import PasswordTries, SignInLink, Token, User
from webapp.accounts.throttle import FIRST_WAIT_S, FREE_TRIES

JSON = "application/json"
PASSWORD = "a long phrase"


def secret_in(response):
    assert "no-store" in response["Cache-Control"]
    return re.search(r'id="secret" readonly value="([^"]+)"', response.text)[1]


def status_with(token):
    return Client().get("/api/spaces/", headers={"Authorization": f"Bearer {token}"}).status_code


@pytest.fixture
def sign_in(people, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    people["owner"].set_password(PASSWORD)
    people["owner"].save()
    return lambda password, name="owner": Client().post("/sign-in/", {"username": name, "password": password})


def test_an_added_user_signs_in_once_by_the_link_and_is_asked_for_a_password(browser, client):
    link = secret_in(browser("admin").post("/users/", {"username": "mara"}))
    assert "Welcome. Set a password" in client.get(link, follow=True).text
    assert client.get("/users/").status_code == 403
    assert "has been used" in Client().get(link, follow=True).text


@pytest.mark.parametrize(
    ("name", "cause"), [("owner", "already exists"), ("<b>", "valid username"), ("a" * 151, "150")]
)
def test_a_bad_user_name_is_refused(name, cause, api, browser):
    assert cause in api("admin").post("/api/users/", {"username": name}, JSON).json()["username"][0]
    assert cause in browser("admin").post("/users/", {"username": name}).text


def test_a_member_cannot_manage_users(people, api, browser):
    me, admin = people["owner"].pk, people["admin"].pk
    responses = [
        api().post("/api/users/", {"username": "mara"}, JSON),
        api().patch(f"/api/users/{me}/", {"is_administrator": True}, JSON),
        api().post(f"/api/users/{admin}/link/"),
        browser().post("/users/", {"username": "mara"}),
        browser().post(f"/users/{me}/", {"is_administrator": "1"}),
        browser().post(f"/users/{admin}/link/"),
    ]
    assert {response.status_code for response in responses} == {403}
    assert (User.objects.count(), User.administrators().count(), SignInLink.objects.count()) == (3, 1, 0)


@pytest.mark.parametrize("field", ["is_administrator", "is_active"])
def test_the_last_administrator_stays(field, people, api, browser):
    admin, page = people["admin"].pk, browser("admin")
    assert "last administrator" in api("admin").patch(f"/api/users/{admin}/", {field: False}, JSON).text
    assert "last administrator" in page.post(f"/users/{admin}/", {field: "0"}, follow=True).text
    page.post(f"/users/{people['owner'].pk}/", {"is_administrator": "1"})
    assert page.post(f"/users/{admin}/", {field: "0"}, follow=True).status_code == 200
    assert list(User.administrators()) == [User.first_administrator()] == [people["owner"]]


def test_deactivating_ends_sessions_tokens_and_links(people, api, browser):
    url, session, token = f"/api/users/{people['owner'].pk}/", browser(), Token.issue(people["owner"], "mine")
    link = api("admin").post(f"{url}link/").json()["link"]
    api("admin").patch(url, {"is_active": False}, JSON)
    assert session.get("/spaces/").url.startswith("/sign-in/") and status_with(token) == 401
    assert api("admin").post(f"{url}link/").status_code == 400
    api("admin").patch(url, {"is_active": True}, JSON)
    assert status_with(token) == 200 and Client().get(link).url == "/sign-in/"


def test_a_token_is_shown_once_and_revoked_only_by_its_user(browser):
    secret = secret_in(browser().post("/account/tokens/", {"name": "<i>CI</i>"}))
    page, revoke = browser().get("/account/").text, f"/account/tokens/{Token.objects.get().pk}/revoke/"
    assert "&lt;i&gt;CI" in page and "<i>" not in page and secret not in page
    assert browser("teammate").post(revoke).status_code == 404 and status_with(secret) == 200
    browser().post(revoke)
    assert status_with(secret) == 401


def test_tokens_in_the_api(api):
    mine, theirs = api(), api("teammate")
    made = mine.post("/api/tokens/", {"name": "CI"}, JSON).json()
    url = f"/api/tokens/{made['token']['id']}/"
    assert [token["name"] for token in theirs.get("/api/tokens/").json()["results"]] == ["test"]
    assert theirs.delete(url).status_code == 404 and status_with(made["secret"]) == 200
    assert mine.delete(url).status_code == 204 and status_with(made["secret"]) == 401


def test_wrong_passwords_are_slowed_more_each_time(sign_in):
    def wait(seconds):
        PasswordTries.objects.update(last_at=F("last_at") - timedelta(seconds=seconds))

    for _ in range(FREE_TRIES):
        assert "correct username" in sign_in("wrong").text
    sign_in("")
    assert "Too many" in sign_in(PASSWORD).text
    assert "correct username" in sign_in("wrong", "teammate").text
    wait(FIRST_WAIT_S)
    assert "correct username" in sign_in("wrong").text
    wait(FIRST_WAIT_S)
    assert "Too many" in sign_in(PASSWORD).text
    wait(FIRST_WAIT_S)
    assert sign_in(PASSWORD).url == "/"
    assert "correct username" in sign_in("wrong").text


def test_guesses_at_the_old_password_count_too_and_a_link_forgives_them(sign_in, people, browser):
    for _ in range(FREE_TRIES):
        browser().post("/account/", {"old_password": "wrong"})
    assert "Too many" in sign_in(PASSWORD).text
    Client().get(f"/welcome/{SignInLink.issue(people['owner'])}/")
    assert sign_in(PASSWORD).url == "/"
