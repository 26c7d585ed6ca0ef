"""Which image a label is of. Names repeat between splits and folders, and tools and people rename files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from search_engine.datasets.dataset import Split
from search_engine.datasets.finder import Finder, cell_parts
from search_engine.datasets.listing import has_image_suffix, split_named
from search_engine.datasets.sources import File, shared_depth

_PHOTO_FOLDER = re.compile(r"(jpe?g|png)?(images?|imgs?)|photos|pictures")
_LABEL_FOLDER = re.compile(r"annotations?|anns?|annots|labels?|xmls?")
# Label Studio puts this before the name of each file that was uploaded to it.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")


class Pairing(NamedTuple):
    """Of two labels for one image, that with the greater `fit` is its own."""

    image: File
    fit: tuple[int, ...]


def stem(name: str) -> str:
    return name.rpartition(".")[0]


def telling_folders(folders: tuple[str, ...]) -> tuple[str, ...]:
    """Without those that only say whether images or labels are in them."""
    names = map(str.casefold, folders)
    return tuple(name for name in names if not (_PHOTO_FOLDER.fullmatch(name) or _LABEL_FOLDER.fullmatch(name)))


def _spellings(name: str) -> Iterator[str]:
    for spelt in (name, unquote(name).replace("?d=", "")):
        *folders, last = cell_parts(spelt) or ("",)
        for bare in (last, _UPLOAD_PREFIX.sub("", last)):
            yield "/".join([*folders, bare])
            if has_image_suffix(bare):  # the images may have been converted since
                yield "/".join([*folders, stem(bare)])


class Images:
    """Its indexes are built on first use, as a large dataset for classification may come with just a README."""

    def __init__(self, files: list[File]) -> None:
        self.files, self._depth = files, shared_depth(files)

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.files)

    @cached_property
    def _folders(self) -> set[str]:
        return {name for folders in {file.parts[:-1] for file in self.files} for name in telling_folders(folders)}

    @cached_property
    def _alongside(self) -> dict[tuple[str, ...], list[File]]:
        by_place = defaultdict(list)
        for file in self.files:
            by_place[*telling_folders(file.parts[:-1]), stem(file.parts[-1])].append(file)
        return by_place

    def split_of(self, file: File) -> Split | None:
        """As its folders say."""
        return next(filter(None, map(split_named, reversed(file.parts[self._depth : -1]))), None)

    def named(self, name: str) -> list[File]:
        return next(filter(None, map(self._finder.find, _spellings(name))), [])

    def _best(self, images: list[File], label: File, name: str, split: Split | None, rank: int) -> Pairing | str:
        own, last = set(telling_folders(label.parts[:-1])), cell_parts(name)[-1:]
        words = set(re.split(r"[_.-]", label.parts[-1].casefold()))

        def pairing(image: File) -> Pairing:
            folders = set(telling_folders(image.parts[:-1]))
            fit = (
                rank,
                split is not None and self.split_of(image) == split,
                stem(image.parts[-1]) == stem(label.parts[-1]),
                image.parts[-1:] == last,
                len(folders & words),
                any(_PHOTO_FOLDER.fullmatch(part.casefold()) for part in image.parts[:-1]),
                -len(folders ^ own),
            )
            return Pairing(image, fit)

        # A label under day1/ is never of an image under day2/.
        near = (image for image in images if own & self._folders <= set(map(str.casefold, image.parts[:-1])))
        ranked = sorted(map(pairing, near), key=lambda pairing: pairing.fit, reverse=True)
        if len(ranked) > 1 and ranked[0].fit == ranked[1].fit:
            return f"it fits both {ranked[0].image.path} and {ranked[1].image.path}"
        return ranked[0] if ranked else "its image is not in the dataset"

    def listed(self, label: File, name: str, split: Split | None) -> Pairing | str:
        """The image that a file of many labels names, or why there is none."""
        return self._best(self.named(name), label, name, split or self.split_of(label), rank=0)

    def beside(self, label: File, name: str = "") -> Pairing | str:
        """The image of a file that labels only one. Its own name counts for more than a `name` written in it."""
        own, split = stem(label.parts[-1]), self.split_of(label)
        namesakes = self._alongside.get((*telling_folders(label.parts[:-1]), own), [])
        if not any(map(self._is_photo, namesakes)):
            namesakes = self.named(own)
        found = self._best(namesakes, label, name, split, rank=1)
        return self.listed(label, name, split) if name and not namesakes else found

    @staticmethod
    def _is_photo(image: File) -> bool:
        """Masks are kept in folders such as annotations/, under their photos' names."""
        return not any(_LABEL_FOLDER.fullmatch(part.casefold()) for part in image.parts[-3:-1])
