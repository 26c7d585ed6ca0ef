import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image

from search_engine.datasets.dataset import SAMPLE_PATH, SPLITS, Dataset
from search_engine.datasets.importing import import_dataset
from search_engine.errors import InputError
from tests.support.images import CLASSES, picture, write_class_folders


def test_the_sample_is_small_credited_and_split_evenly(store):
    info = import_dataset(SAMPLE_PATH, store)
    assert SAMPLE_PATH.stat().st_size <= 6_000_000 and "Zalando" in SAMPLE_PATH.with_name("LICENSE").read_text()
    assert (info.resolution, info.channels, info.classes[0]) == ((28, 28), 1, "T-shirt/top")
    assert [set(info.counts[split]) for split in SPLITS] == [{1080}, {135}, {135}]


def test_class_folders_keep_their_pixels_and_labels(shapes, shapes_info, store):
    data = Dataset(shapes_info, store)
    assert shapes_info.classes == CLASSES and shapes_info.counts["val"] == shapes_info.counts["test"] == (8, 8, 8)
    for path, pixels, label in zip(data.audit.paths, data.pixels, data.labels, strict=True):
        assert np.array_equal(pixels, Image.open(shapes / path)) and path.startswith(CLASSES[label])


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_gives_what_its_folder_gives(kind, shapes, shapes_info, store, tmp_path):
    archive = shutil.make_archive(tmp_path / "packed", kind, shapes)
    assert import_dataset(tmp_path / archive, store) == shapes_info


def test_the_users_splits_are_kept_and_a_missing_one_comes_out_of_training(tmp_path, store):
    write_class_folders(tmp_path / "set.v2" / "train", 20)
    write_class_folders(tmp_path / "set.v2" / "Test", 4, first_seed=50)
    shutil.rmtree(tmp_path / "set.v2" / "Test" / "across")
    info = import_dataset(tmp_path / "set.v2", store)
    assert info.counts == {"train": (18, 18, 18), "val": (2, 2, 2), "test": (0, 4, 4)}


def test_train_can_be_a_class(tmp_path, store):
    info = import_dataset(write_class_folders(tmp_path / "data", names=("bus", "train", "test")), store)
    assert info.classes == ("bus", "test", "train")


def test_damaged_files_are_named_and_clutter_is_passed_over(tmp_path, store):
    folder = write_class_folders(tmp_path / "data")
    (folder / "down" / "cut.png").write_bytes((folder / "down" / "0.png").read_bytes()[:200])
    for name in ("down/empty.JPG", "down/notes.txt", "down/.DS_Store", "down/Thumbs.db", "down/._0.png"):
        (folder / name).touch()
    data = Dataset(import_dataset(folder, store), store)
    assert data.info.images == 36
    assert [entry.path for entry in data.audit.skipped] == ["down/cut.png", "down/empty.JPG", "down/notes.txt"]


def test_copies_of_an_image_stay_in_one_split(tmp_path, store):
    folder = write_class_folders(tmp_path / "data", 40)
    for seed in range(40):
        picture("down", seed).point(lambda value: min(255, value + 4)).save(folder / "down" / f"{seed} copy.png")
    data = Dataset(import_dataset(folder, store), store)
    assert len(data.audit.duplicates) == 40 and not data.audit.leaks and data.info.counts["val"][1] == 8


def test_no_entry_of_an_archive_is_written_outside_it(shapes, tmp_path, store):
    with zipfile.ZipFile(shutil.make_archive(tmp_path / "packed", "zip", shapes), "a") as archive:
        archive.writestr("../../escaped.txt", "x")
        archive.writestr(str(tmp_path / "absolute.txt"), "x")
    assert import_dataset(tmp_path / "packed.zip", store).images == 240
    assert not list(tmp_path.rglob("*.txt"))


@pytest.mark.parametrize(
    ("per_class", "names", "message"),
    [(5, ["cats"], "only the class 'cats'"), (0, ["a", "b"], "no labelled image"), (1, ["a", "b"], "three or more")],
)
def test_too_little_data_is_refused_with_the_cause(per_class, names, message, tmp_path, store):
    with pytest.raises(InputError, match=message):
        import_dataset(write_class_folders(tmp_path / "data", per_class, names), store)
