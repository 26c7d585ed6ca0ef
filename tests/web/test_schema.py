"""The API against its own schema, with every check of schemathesis. No worker runs, so nothing that it starts does."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from webapp.accounts.models import Token, User

# A valid body can still break a rule that JSON Schema cannot state, such as that a dataset exists.
SETTINGS = """
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "400", "401", "403", "404"]
"""


@pytest.mark.django_db(transaction=True)
def test_every_route_answers_as_the_schema_says(live_server, start, finish, api, tmp_path):
    finish(start(trials=3))
    api().post("/api/hosts/", {"name": "Pi"}, content_type="application/json")
    # Under ids that it will not guess, so that it cannot sign itself out.
    secret = Token.issue(User.objects.create(pk=987_654_321, username="tester", is_superuser=True), "own")
    Token.objects.filter(name="own").update(id=987_654_321)
    (tmp_path / "schemathesis.toml").write_text(SETTINGS + f'[parameters]\n"path.search_id" = {start().pk - 1}\n')
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{live_server.url}/api/schema/"]
    options = os.environ.get("SCHEMATHESIS_OPTIONS", "--phases fuzzing --max-examples 5 --seed 1").split()
    result = subprocess.run(
        [*command, *options, "-H", f"Authorization: Bearer {secret}"], capture_output=True, text=True, cwd=tmp_path
    )
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("body", "field"),
    [({"minutes": True}, "minutes"), ({"seed": "3"}, "seed"), ({"reward": {"target": "2"}}, "reward.target")],
)
def test_a_value_of_another_type_is_refused_and_not_converted(api, body, field):
    response = api().post("/api/searches/", body, content_type="application/json")
    assert response.status_code == 400 and list(response.json()) == [field]


def test_a_recipe_may_be_a_name(api, dataset):
    body = {"dataset": dataset.pk, "recipe": "genet"}
    assert api().post("/api/searches/", body, content_type="application/json").status_code == 201


@pytest.mark.parametrize("size", ["0", "many", "-1"])
def test_a_bad_page_size_is_refused(api, size):
    assert list(api().get("/api/searches/", {"page_size": size}).json()) == ["page_size"]
