"""Ordinary files, layouts and arrays come out with the right values, and limits refuse what is just past them."""

import io
import json
import shutil
import tarfile
import tempfile
import zipfile

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw, ImageFont

from search_engine.datasets import limits
from search_engine.datasets.dataset import Dataset
from search_engine.datasets.images import open_image
from search_engine.datasets.importing import import_dataset
from search_engine.errors import InputError
from tests.support.images import CLASSES, picture, write_class_folders
from webapp.cli import main


@pytest.fixture
def read(store):
    return lambda path: Dataset(import_dataset(path, store), store)


@pytest.fixture
def folder(tmp_path):
    return write_class_folders(tmp_path / "data")


def by_path(data):
    return dict(zip(data.audit.paths, data.pixels, strict=True))


def test_every_kind_of_image_has_its_right_colour(folder, read):
    orange, size = (200, 100, 50), (40, 30)
    kinds = {
        "grey.JPG": (Image.new("L", size, 90), (90, 90, 90)),
        "palette.gif": (Image.new("RGB", size, orange).quantize(), orange),
        "alpha.png": (Image.new("RGBA", size, (0, 0, 0, 51)), (204, 204, 204)),
        "deep.png": (Image.fromarray(np.full(size, 257 * 90, np.uint16)), (90, 90, 90)),
        "deep.tif": (Image.fromarray(np.full(size, 257 * 90, np.uint16)), (90, 90, 90)),
        "cmyk.jpeg": (Image.new("CMYK", size, (55, 155, 205, 0)), orange),
        "bits.bmp": (Image.new("1", size, 1), (255, 255, 255)),
        **{f"photo.{kind}": (Image.new("RGB", (90, 200), orange), orange) for kind in ("webp", "HEIC")},
    }
    for name, (image, _) in kinds.items():
        image.save(folder / "plain" / name)
    Image.new("F", size, 0.5).save(folder / "plain" / "float.tif")
    data = read(folder)
    for name, (_, colour) in kinds.items():
        assert np.abs(by_path(data)[f"plain/{name}"] - np.array(colour)).max() <= 3, name
    assert [entry.reason for entry in data.audit.skipped] == ["floating-point pixels: save it with 8 or 16 bits"]


def test_the_awkward_images_are_all_read_upright_and_in_range(shared_data, read):
    path = shared_data / "awkward_images.zip"
    data = read(path)
    assert not [entry for entry in data.audit.skipped if entry.reason != "not an image file"]
    turned = [at for at, name in enumerate(data.audit.paths) if "/exif/" in name]
    assert len(turned) == 8 and np.abs(data.pixels[turned] - data.pixels[turned[0]].astype(int)).mean() < 2
    assert tuple(turned) in data.audit.duplicates
    with zipfile.ZipFile(path) as archive:
        deep = np.asarray(Image.open(archive.open("awkward/pngsuite/basn0g16.png"))) / 257
    assert np.abs(by_path(data)["awkward/pngsuite/basn0g16.png"][..., 0] - deep).max() <= 0.5


@pytest.mark.parametrize("wrapper", ["my.photos v2", ".cache/photos"])
def test_a_zip_from_a_mac_has_its_names_and_none_of_its_clutter(wrapper, folder, tmp_path, read):
    with zipfile.ZipFile(tmp_path / "mac.zip", "w") as archive:
        for kind, name in zip(CLASSES, ("e\u0301te\u0301", "猫", "v1.2"), strict=True):
            for file in (folder / kind).iterdir():
                archive.write(file, f"{wrapper}/{name}/{file.name}")
                archive.writestr(f"__MACOSX/{wrapper}/{name}/._{file.name}", "x")
        archive.write(folder / "down" / "0.png", f"{wrapper}/.ipynb_checkpoints/0.png")
    data = read(tmp_path / "mac.zip")
    assert data.info.class_sizes == {"v1.2": 12, "été": 12, "猫": 12} and not data.audit.skipped


def test_odd_bytes_in_names_are_spelt_out_and_a_link_in_a_tar_is_not_followed(folder, tmp_path, read):
    with tarfile.open(tmp_path / "odd.tar", "w") as archive:
        archive.add(folder / "down", "caf\udce9")
        archive.add(folder / "plain", "é\0b")
        link = tarfile.TarInfo("é\0b/link.png")
        link.type, link.linkname = tarfile.SYMTYPE, str(folder / "across" / "0.png")
        archive.addfile(link)
    data = read(tmp_path / "odd.tar")
    assert data.info.class_sizes == {"caf\\udce9": 12, "é\\x00b": 12} and "link" in data.audit.skipped[0].reason


@pytest.mark.parametrize(
    ("train", "test"), [("seg_train/seg_train", "seg_test/seg_test"), ("train2017/images", "TestSet/images")]
)
def test_split_folders_may_wrap_their_classes_and_spell_them_otherwise(train, test, tmp_path, read):
    write_class_folders(tmp_path / "data" / train, 10, names=("cat", "dog"))
    write_class_folders(tmp_path / "data" / test, 2, names=("CAT",), first_seed=50)
    info = read(tmp_path / "data").info
    assert info.classes == ("cat", "dog") and info.counts["test"] == (2, 0)


@pytest.mark.parametrize("unlabelled", ["test", "test/unknown"])
def test_unlabelled_test_images_are_no_class(unlabelled, tmp_path, read):
    write_class_folders(tmp_path / "data" / "train")
    write_class_folders(tmp_path / "data", 4, names=(unlabelled,), first_seed=50)
    data = read(tmp_path / "data")
    assert data.info.classes == CLASSES and len(data.audit.skipped) == 4


@pytest.mark.parametrize("names", [("train", "test"), ("val/a", "val/b", "test/a")])
def test_splits_are_never_taken_for_classes(names, tmp_path, read):
    with pytest.raises(InputError, match="are splits, but there is no train folder that holds"):
        read(write_class_folders(tmp_path / "data", names=names))


def test_letters_of_either_case_are_two_classes(tmp_path, read):
    assert read(write_class_folders(tmp_path / "data", names=("A", "a"))).info.classes == ("A", "a")


def test_many_tiny_images_do_not_shrink_the_photos(folder, read):
    for seed in range(20):
        picture("plain", seed).resize((120, 90)).save(folder / "plain" / f"photo {seed}.png")
    assert read(folder).info.resolution == (90, 120)


def test_a_stray_colour_image_among_grey_ones_is_named(folder, read):
    for path in folder.rglob("*.png"):
        Image.open(path).convert("L").save(path)
    assert read(folder).info.channels == 1
    picture("down", 99).save(folder / "down" / "stray.png")
    data = read(folder)
    assert data.info.channels == 3 and "down/stray.png" in data.audit.notes[0]


IMAGES = np.stack([picture("plain", seed) for seed in range(12)])
NUMBERS = np.arange(12) % 2


@pytest.mark.parametrize(
    "arrays",
    [
        {"arr_0": IMAGES, "arr_1": NUMBERS},
        {"X": IMAGES.transpose(0, 3, 1, 2) / 255, "Y": np.eye(2)[NUMBERS]},
        {"images": IMAGES, "labels": NUMBERS[:, None], "file_names": list("abcdefghijkl"), "data_mean": [1]},
        {"x_train": IMAGES[:8], "y_train": NUMBERS[:8].astype("S1"), "x_test": IMAGES[8:], "y_test": NUMBERS[8:]},
    ],
)
def test_arrays_keep_their_values(arrays, tmp_path, read):
    np.savez(tmp_path / "data.npz", **arrays)
    data = read(tmp_path / "data.npz")
    order = np.argsort([path.startswith("test") for path in data.audit.paths], kind="stable")
    assert np.array_equal(data.pixels[order], IMAGES) and np.array_equal(data.labels[order], NUMBERS)
    assert data.info.classes == ("0", "1")


def test_floats_a_little_over_one_are_not_black(tmp_path, read):
    np.savez(tmp_path / "data.npz", x=IMAGES / 108, y=NUMBERS)
    assert abs(read(tmp_path / "data.npz").pixels.mean() - IMAGES.mean() * 255 / 108) < 1


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": IMAGES / 50 - 1, "y": NUMBERS}, "must be 0 to 255, or 0 to 1"),
        ({"x": IMAGES, "y": NUMBERS[1:]}, "There are 12 images"),
        ({"x": IMAGES, "y": NUMBERS.astype(object)}, "y.npy cannot be read"),
        ({"x": IMAGES, "fine_labels": NUMBERS, "coarse_labels": NUMBERS}, "Both coarse_labels.npy and fine_labels"),
    ],
)
def test_unclear_arrays_are_refused(arrays, message, tmp_path, read):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "data.npz")


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
@pytest.mark.parametrize("limit", ["MAX_ARCHIVE_BYTES", "MAX_UNPACKED_BYTES", "MAX_FILES"])
def test_a_limit_admits_its_own_size_and_refuses_more_before_decoding(limit, kind, folder, store, monkeypatch):
    archive = folder.parent / shutil.make_archive(folder.parent / "packed", kind, folder)
    sizes = [path.stat().st_size for path in folder.rglob("*.png")]
    amount = {"MAX_ARCHIVE_BYTES": archive.stat().st_size, "MAX_UNPACKED_BYTES": sum(sizes), "MAX_FILES": 36}[limit]
    monkeypatch.setattr(limits, limit, amount - 1)
    with pytest.raises(InputError, match=f"the limit is {amount - 1:,} "):
        import_dataset(archive, store, lambda done: pytest.fail("it began to decode"))
    assert not list(store.scratch().iterdir())
    monkeypatch.setattr(limits, limit, amount)
    assert import_dataset(archive, store).images == 36


@pytest.mark.parametrize(("width", "message"), [(25_000, "damaged image"), (25_001, "more than 250,000,000 pixels")])
def test_too_many_pixels_are_refused_from_the_header(width, message):
    with pytest.raises(InputError, match=message):
        open_image(io.BytesIO(b"P5 %d 10000 255 " % width))


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_that_was_cut_short_is_refused(kind, folder, read):
    archive = folder.parent / shutil.make_archive(folder.parent / "packed", kind, folder)
    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size // 2 + 100])
    with pytest.raises(InputError, match=r"cannot be read|whole zip"):
        read(archive)


def test_mirroring_is_off_for_digits(tmp_path, read):
    rng, images = np.random.default_rng(0), [Image.new("L", (28, 28)) for _ in range(500)]
    for number, image in enumerate(images):
        font = ImageFont.load_default(int(rng.integers(16, 26)))
        ImageDraw.Draw(image).text(rng.uniform(10, 18, 2), str(number % 10), 255, font, "mm")
    np.savez(tmp_path / "digits.npz", x=[image.rotate(rng.uniform(-20, 20)) for image in images], y=np.arange(500) % 10)
    info = read(tmp_path / "digits.npz").info
    assert not info.mirror and info.mirror_check.gain < 0


def test_mirroring_is_on_for_photos(shared_data, tmp_path, read):
    sheet = np.asarray(Image.open(shared_data / "cifar10" / "test.jpg"))
    photos = sheet.reshape(len(sheet) // 32, 32, -1, 32, 3).swapaxes(1, 2).reshape(-1, 32, 32, 3)
    np.savez(tmp_path / "photos.npz", x=photos[::10], y=np.arange(1000) // 100)
    assert read(tmp_path / "photos.npz").info.mirror


def test_the_command_reports_and_leaves_nothing_behind(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    (folder / "down" / "empty.jpg").touch()
    shutil.copy(folder / "down" / "0.png", folder / "plain" / "copy.png")
    before = set(tmp_path.rglob("*"))
    report = json.loads(CliRunner().invoke(main, ["dataset", str(folder), "--json"]).stdout)
    assert (report["images"], report["classes"]) == (37, {"across": 12, "down": 12, "plain": 13})
    assert report["skipped"] == [{"path": "down/empty.jpg", "reason": "not an image, or a damaged one"}]
    assert report["conflicts"] == [["down/0.png", "plain/copy.png"]]
    assert "down/0.png = plain/copy.png" in CliRunner().invoke(main, ["dataset", str(folder)]).stdout
    refused = CliRunner().invoke(main, ["dataset", str(folder / "down")])
    assert refused.exit_code == 1 and "two or more classes" in refused.stderr
    assert set(tmp_path.rglob("*")) == before
