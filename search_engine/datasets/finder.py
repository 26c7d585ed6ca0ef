"""From a name in a table to the image that it means. Only the dataset's own files can be found."""

import re
from collections import defaultdict

from search_engine.datasets.sources import File, path_parts

_NUMBER = re.compile(r"0*(\d+)(?:\.0+)?")


def _id(stem: str) -> str:
    """Spreadsheets turn 007 into 7, and data frames into 7.0."""
    return found[1] if (found := _NUMBER.fullmatch(stem)) else stem


def cell_parts(cell: str) -> tuple[str, ...]:
    return path_parts(cell.replace("\\", "/"))


class Finder:
    """Matches the end of a path, in any case, with or without its extension."""

    def __init__(self, images: list[File]) -> None:
        self._by_ending: dict[str, list[File]] = defaultdict(list)
        self._folders: set[str] = set()
        for file in images:
            *folders, name = (part.casefold() for part in file.parts)
            self._folders.update(folders)
            for last in (name, _id(name.rpartition(".")[0])):
                for start in range(len(folders) + 1):
                    self._by_ending["/".join([*folders[start:], last])].append(file)

    def find(self, cell: str) -> list[File]:
        """The images that fit best."""
        parts = [part.casefold() for part in cell_parts(cell)]
        for start in range(len(parts)):
            if not (found := self._by_ending.get("/".join([*parts[start:-1], _id(parts[-1])]))):
                continue
            # The folders of the writer's machine may be dropped, but dog/1.jpg is never cat/1.jpg.
            if start and (dropped := parts[start - 1]) in self._folders:
                return [file for file in found if dropped in map(str.casefold, file.parts)]
            return found
        return []
