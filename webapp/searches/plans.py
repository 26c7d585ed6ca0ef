"""A whole search before it is started: from the API, a file or a saved one."""

from typing import Any, NamedTuple

from django.core.files.uploadedfile import UploadedFile
from django.http import HttpResponse

from search_engine.errors import InputError
from search_engine.schema import Name
from search_engine.search.config import SearchConfig
from webapp.accounts.access import check_can_change
from webapp.accounts.models import User
from webapp.datasets.importing import add_dataset, sample
from webapp.datasets.models import Dataset
from webapp.hosts.models import Host
from webapp.searches import actions
from webapp.searches.models import SavedSearch, Search
from webapp.spaces.documents import FileFormat, download_document, read_upload


class Plan(NamedTuple):
    dataset: Dataset
    config: SearchConfig
    host: Host


class NewSearch(SearchConfig):
    """The keys of a search file, with a dataset's id in place of a path, and a host's id or name.

    Without them, the sample and the server's own machine.
    """

    dataset: int | None = None
    host: int | Name | None = None


def from_request(content: Any) -> Plan:
    given = dict(NewSearch.parse(content))
    dataset_id, host = given.pop("dataset"), Host.named(given.pop("host"))
    if not (dataset := sample() if dataset_id is None else Dataset.objects.filter(pk=dataset_id).first()):
        raise InputError(f"There is no dataset {dataset_id}.", "dataset")
    return Plan(dataset, SearchConfig.parse(given), host)


def from_file(user: User, file: UploadedFile, dataset: Dataset | None) -> Plan:
    """A search file's `data` is a path on the server, which only an administrator may name."""
    settings = read_upload(file)
    path, name = settings.pop("data", None), settings.pop("host", None)
    host, config = Host.named(None if name is None else str(name)), SearchConfig.parse(settings)
    if path is not None and not dataset:
        if not (isinstance(path, str) and path.startswith(("/", "~"))):
            raise InputError("The file's data is not a full path on the server. Choose a dataset in its place.", "data")
        dataset = add_dataset(user, path=path)
    return Plan(dataset or sample(), config, host)


def from_saved(saved: SavedSearch) -> Plan:
    if not saved.dataset:
        raise InputError(f"The data of {saved} has been deleted. Open it, and choose other data.", "dataset")
    return Plan(saved.dataset, saved.config, saved.host)


def start(user: User, plan: Plan) -> Search:
    return actions.start(user, plan.dataset, plan.config, host=plan.host)


def save(user: User, plan: Plan, over: SavedSearch | None = None) -> SavedSearch:
    saved = over or SavedSearch(owner=user)
    check_can_change(user, saved)
    saved.name = plan.config.name or f"Search on {plan.dataset.name[:180]}"
    saved.dataset, saved.host, saved.settings = plan.dataset, plan.host, plan.config.plain()
    saved.save()
    return saved


def delete(user: User, saved: SavedSearch) -> None:
    check_can_change(user, saved)
    saved.delete()


def search_file(search: Search | SavedSearch, file_format: FileFormat) -> HttpResponse:
    """What `archscout search` reads. A path on the server is left out: it is not every reader's to know."""
    settings = {name: value for name, value in search.config.plain().items() if value is not None}
    host = {} if search.host.is_local else {"host": search.host.name}
    return download_document(settings | host, search.name, file_format)
