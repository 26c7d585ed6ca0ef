"""Images with a CSV of labels."""

import shutil
from pathlib import Path

import pytest

from search_engine.datasets.dataset import SPLITS, Dataset
from search_engine.datasets.importing import import_dataset
from search_engine.errors import InputError
from tests.support.images import picture, write_class_folders

LABELS = {number: "été" if number % 2 else "dog" for number in range(12)}


def rows(line, numbers=LABELS):
    return "".join(
        line.format(n=n, id=f"{n:03}", label=LABELS[n], odd=n % 2, even=1 - n % 2, third=n % 3) for n in numbers
    )


PLAIN = "file,label\n" + rows("{id}.png,{label}\n")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data" / "images").mkdir(parents=True)
    for number in LABELS:
        picture("plain", number).save(tmp_path / "data" / "images" / f"{number:03}.png")
    return tmp_path / "data"


@pytest.fixture
def read(folder, store):
    def imported(text=None, source=folder, **others):
        for name, content in {"labels": text, **others}.items():
            if content:
                (folder / f"{name}.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return Dataset(import_dataset(source, store), store)

    return imported


def labels(data):
    return {int(Path(path).stem): data.info.classes[at] for path, at in zip(data.audit.paths, data.labels, strict=True)}


def numbers_in(data, split):
    return {int(Path(data.audit.paths[at]).stem) for at in data.indices(split)}


FORMS = {
    "plain": PLAIN,
    "bom and crlf": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "semicolons": "sep=;\nDatei;Tier;Gewicht\n" + rows("{id}.png;{label};{n},5\n"),
    "tabs": PLAIN.replace(",", "\t"),
    "quoted": '"file","note","label"\n' + rows('"{id}.png","a, ""b""\nc","{label}"\n'),
    "titles and blanks": "My labels,,\nSaved by,me,\n,,\n" + PLAIN.replace("\n", ",\n,,\n\n") + "End\n",
    "spaces": " File Name , LABEL \n" + rows(' {id}.png , "{label}" \n'),
    "other order": "Class,Image\n" + rows("{label},images/{id}.png\n"),
    "no header": rows("{id}.PNG,{label}\n"),
    "no header, row numbers": rows("{n},{label},{id}.png\n"),
    "windows paths": "path,label\n" + rows("C:\\Users\\me\\pics\\{id}.png,{label}\n"),
    "ids": "id,breed\n" + rows("{id},{label}\n"),
    "ids without zeros": ",id,label\n" + rows("1{n},{n},{label}\n"),
    "number and name": "file,label,class_name,age\n" + rows("{id}.png,{odd},{label},{third}\n"),
    "one-hot": "image_id,dog,été\n" + rows("{id},{even}.0,{odd}.0\n"),
    "joined twice": PLAIN + PLAIN,
    "mixed case": PLAIN.replace("000.png,dog", "000.png,Dog"),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_ways_of_saving_a_csv_give_the_same_labels(form, read):
    data = read(FORMS[form])
    assert labels(data) == LABELS and not data.audit.skipped


def test_an_archive_and_the_csvs_own_path_give_the_same(read, folder, tmp_path):
    plain = read(PLAIN)
    assert read(source=Path(shutil.make_archive(tmp_path / "packed", "zip", folder))).info == plain.info
    assert read(source=folder / "labels.csv", other=rows("{id}.png,{third}\n")).info == plain.info


def test_rows_without_an_image_and_images_without_a_label_are_named(read):
    data = read("file,label\ngone.png,dog\n000.png,\n" + rows("{id}.png,{label}\n", range(2, 12)))
    assert [(entry.path, entry.reason) for entry in data.audit.skipped] == [
        ("gone.png", "no such image: labels.csv, line 2"),
        ("images/000.png", "no label: labels.csv, line 3"),
        ("images/001.png", "no label: no row names it"),
    ]


def test_a_row_cannot_reach_outside_the_archive(read, folder, tmp_path):
    picture("down", 0).save(tmp_path / "private.png")
    (folder / "labels.csv").write_text(PLAIN + f"{tmp_path}/private.png,dog\n../private.png,dog\n")
    data = read(source=Path(shutil.make_archive(tmp_path / "packed", "zip", folder)))
    assert labels(data) == LABELS and len(data.audit.skipped) == 2


def test_a_split_column_is_kept(read):
    parts = (("Training", range(8)), ("valid", (8, 9)), ("TEST", (10, 11)))
    data = read("file,part,label\n" + "".join(rows(f"{{id}}.png,{name},{{label}}\n", some) for name, some in parts))
    assert [numbers_in(data, split) for split in SPLITS] == [set(some) for _, some in parts]


def test_train_and_test_tables_are_splits_and_an_image_in_both_is_a_leak(read):
    data = read(train=rows("{id}.png,{label}\n", range(9)), test=rows("{id}.png,{label}\n", range(8, 12)))
    assert numbers_in(data, "test") == {8, 9, 10, 11} and len(data.audit.leaks) == 1


def test_a_competitions_unlabelled_test_table_and_sample_submission_give_no_labels(read):
    data = read(
        train="id,age,label\n" + rows("{id},{third},{label}\n", range(8)),
        test="id,age\n" + rows("{id},{third}\n", range(8, 12)),
        sample_submission="id,label\n" + rows("{id},dog\n", range(8, 12)),
    )
    assert labels(data) == {number: LABELS[number] for number in range(8)}


def test_one_name_in_two_folders_goes_by_the_tables_split_or_is_refused(read, folder):
    (folder / "images").rename(folder / "train")
    (folder / "test").mkdir()
    for number in (0, 1):
        picture("down", number).save(folder / "test" / f"{number:03}.png")
    data = read(train=PLAIN, test="file,label\n000.png,été\n001.png,dog\n")
    assert [data.info.classes[at] for at in data.labels[data.indices("test")]] == ["été", "dog"]
    with pytest.raises(InputError, match=r"line 2: “000.png” could be test/000.png or train/000.png"):
        read(PLAIN, source=folder / "labels.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "000.png,cat\n", "line 14: images/000.png is “cat” here, and “dog” in labels.csv, line 2"),
        ("file,kind,size\n" + rows("{id}.png,{label},{third}\n"), "line 1: the labels could be in “kind” or “size”"),
        (PLAIN.replace("001.png,été", "001.png,dog, big"), "line 3: it has 3 cells under 2 headings"),
        (PLAIN.replace("001.png,", '001.png,"'), "line 3: a quote opens here"),
        ("file,a,b\n" + rows("{id}.png,{odd},{even}\n").replace("2.png,0", "2.png,1"), "line 4: both “a” and “b”"),
        (
            "file,label,split\n" + rows("{id}.png,{label},train\n") + "000.png,dog,tset\n",
            "line 14: the split is “tset”",
        ),
        (PLAIN.encode("cp1252"), "line 3: the file is not UTF-8"),
        (PLAIN.encode("utf-16"), "labels.csv is not UTF-8"),
        (rows("{id}.png\n"), "labels.csv has no column of labels"),
        (PLAIN.replace(".png", ".gif"), "labels.csv names none of the 12 images"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "bytes",
)
def test_ambiguity_is_refused_with_the_line_and_the_cause(text, message, read):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("prices.csv", b'item,price\n"tea,3\n'),
        ("notes.csv", "a,b\n".encode("utf-16")),
        ("empty.csv", b""),
        ("captions.csv", rows("across/{n}.png,first {n}\ndown/{n}.png,second {n}\n").encode()),
        ("labels.csv", b"id,class\n0,across\n1,down\n2,plain\n"),
        ("credits.csv", rows("across/{n}.png,{label}\ndown/{n}.png,{label}\n").join(["file,author\n", ""]).encode()),
    ],
)
def test_an_unrelated_csv_does_not_break_class_folders(name, content, tmp_path, store):
    folder = write_class_folders(tmp_path / "data")
    (folder / name).write_bytes(content)
    data = Dataset(import_dataset(folder, store), store)
    assert data.info.class_sizes == {"across": 12, "down": 12, "plain": 12}
    assert [(entry.path, entry.reason) for entry in data.audit.skipped] == [(name, "not used for labels")]


def test_a_table_of_labels_outranks_folders_that_are_only_batches(read, folder):
    (folder / "more").mkdir()
    for number in range(5):
        (folder / "images" / f"{number:03}.png").rename(folder / "more" / f"{number:03}.png")
    assert labels(read(data=PLAIN)) == LABELS
