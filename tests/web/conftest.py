import pytest
from django.test import Client

from search_engine.jobs import JOB
from search_engine.search.config import SearchConfig
from tests.support.simulation import DATA, simulate
from webapp.accounts.models import Token, User
from webapp.datasets.models import Dataset
from webapp.home import Home
from webapp.jobs import queue
from webapp.jobs.models import Job
from webapp.launcher.services import running_services
from webapp.searches import actions
from webapp.searches.executor import advance


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    """pytest-django waits for this before it makes its database, so the real Postgres and broker start here."""
    with running_services(Home.current()):
        yield


@pytest.fixture(autouse=True)
def database(db):
    pass


@pytest.fixture
def people():
    return {
        name: User.objects.create_user(name, is_superuser=name == "admin") for name in ("owner", "teammate", "admin")
    }


@pytest.fixture
def browser(people):
    def signed_in(name="owner"):
        client = Client()
        client.force_login(people[name])
        return client

    return signed_in


@pytest.fixture
def api(people):
    def with_token(name="owner"):
        return Client(headers={"Authorization": f"Bearer {Token.issue(people[name], 'test')}"})

    return with_token


@pytest.fixture
def dataset():
    return Dataset.objects.create(name="Simulated", imported=DATA.plain())


@pytest.fixture
def start(people, dataset):
    return lambda **settings: actions.start(people["owner"], dataset, SearchConfig.parse({"trials": 4, **settings}))


@pytest.fixture
def finish():
    """Stands in for the workers, whom the system tests run for real. Gives the jobs that it had to do."""

    def run(search, answer=simulate):
        done = []
        while search.status == "running":
            advance(search.pk)
            while job := queue.claim(Job.objects.filter(search=search), "test"):
                queue.finish(job, answer(JOB.validate_python(job.payload)))
                done.append(job)
            search = type(search).objects.get(pk=search.pk)
        return search, done

    return run
