"""The way of exploring that a search's settings call for."""

from search_engine.search.context import Context
from search_engine.search.explore import Explorer
from search_engine.search.listed import ListExplorer, is_listed
from search_engine.search.masternet import LlrExplorer


def explorer_for(search: Context) -> Explorer:
    if is_listed(search):
        return ListExplorer(search)
    return LlrExplorer(search) if search.config.strategy == "llr" else Explorer(search)
