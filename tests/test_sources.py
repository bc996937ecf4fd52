"""The loaders of public sets, each on a small copy of its source's layout."""

import gzip
import io
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from experiments.cases import Case, find_cases
from experiments.sources import published
from experiments.sources.__main__ import main
from graphclean.data.images import open_image
from graphclean.data.tables import read_table

CLASSES = list("abcdefghij")
LABELS = np.arange(200) % 10
PLANES = np.random.default_rng(0).integers(0, 256, (200, 3, 32, 32), np.uint8)


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(url, path):
        raise OSError("no network")

    monkeypatch.setattr(published, "download_url_to_file", refuse)


@pytest.fixture
def load(tmp_path):
    """Writes the source's `files`, runs the command, and returns each table by `folder/split`."""

    def load(name, files):
        for path, content in files.items():
            (target := tmp_path / "from" / path).parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content.encode() if isinstance(content, str) else content)
        main([name, "--data", str(tmp_path / "data"), "--from", str(tmp_path / "from")])
        return {f"{path.parent.name}/{path.stem}": read_table(path) for path in tmp_path.glob("data/*/*")}

    return load


def tar(folder, files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"{folder}/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def records(*labels):
    return np.column_stack([*labels, PLANES.reshape(200, -1)]).astype(np.uint8)


def humans(**arrays):
    """With the name that NumPy 1 gave to what rebuilds an array."""
    torch.save(arrays, file := io.BytesIO(), _use_new_zipfile_serialization=False)
    return file.getvalue().replace(b"numpy._core", b"numpy.core")


def cifar10(clean=LABELS):
    batches = {f"data_batch_{n}.bin": part.tobytes() for n, part in enumerate(np.split(records(LABELS), 5), 1)}
    rest = {"test_batch.bin": records(LABELS)[:10].tobytes(), "batches.meta.txt": "\n".join([*CLASSES, "\n"]).encode()}
    keys = ["aggre_label", "random_label1", "random_label2", "random_label3", "worse_label"]
    return {
        "cifar-10-binary.tar.gz": tar("cifar-10-batches-bin", batches | rest),
        "CIFAR-10_human.pt": humans(clean_label=clean, **{key: (LABELS + n) % 10 for n, key in enumerate(keys)}),
    }


def moves(table, column):
    return {pair for pair in zip(table["label"], table[column], strict=True) if pair[0] != pair[1]}


def rows(table):
    """Each image's file name with its labels, in the order of the names."""
    return sorted(
        (Path(image["path"]).name, *(None if pd.isna(label) else label for label in labels))
        for image, *labels in table.itertuples(index=False)
    )


def pictures(*names):
    Image.new("RGB", (4, 4)).save(file := io.BytesIO(), "jpeg")
    return dict.fromkeys(names, file.getvalue())


def test_cifar10_is_read_by_the_experiments(load, tmp_path):
    train = load("cifar10", cifar10())["cifar10/train"]
    case = Case(tmp_path / "data/cifar10", "human_worst")
    assert case in find_cases(tmp_path / "data")
    assert np.array_equal(case.truth(), LABELS) and np.array_equal(case.given(), (LABELS + 4) % 10)
    assert np.array_equal(open_image(case.inputs().items[45]), PLANES[45].transpose(1, 2, 0))
    assert moves(train, "noisy_asym40") == {("j", "b"), ("c", "a"), ("e", "h"), ("d", "f"), ("f", "d")}
    assert (train["noisy_sym80"] != train["label"]).mean() == pytest.approx(0.8, abs=0.08)


@pytest.mark.parametrize(
    ("clean", "message"), [(LABELS[::-1].copy(), "row for row"), (range(200), "other than arrays")]
)
def test_human_labels_must_be_plain_arrays_in_the_order_of_the_images(clean, message, load):
    with pytest.raises(SystemExit, match=message):
        load("cifar10", cifar10(clean))


def test_cifar100_moves_labels_within_a_superclass(load):
    files = dict.fromkeys(("train.bin", "test.bin"), records(LABELS % 2, LABELS).tobytes())
    files |= {"coarse_label_names.txt": b"even\nodd\n", "fine_label_names.txt": "\n".join(CLASSES).encode()}
    labels = humans(clean_label=LABELS, noisy_label=9 - LABELS)
    sets = load("cifar100", {"cifar-100-binary.tar.gz": tar("cifar-100-binary", files), "CIFAR-100_human.pt": labels})
    train = sets["cifar100/train"]
    assert train.loc[3, ["label", "label_coarse", "noisy_human"]].tolist() == ["d", "odd", "g"]
    assert moves(train, "noisy_asym40") == {(CLASSES[n], CLASSES[(n + 2) % 10]) for n in range(10)}


@pytest.mark.parametrize(("name", "last"), [("mnist", 9), ("fashion-mnist", "Ankle boot")])
def test_idx_files(name, last, load):
    def idx(array):
        return gzip.compress(bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes())

    grey = PLANES[:20, 0, :28, :28]
    parts = {"images-idx3": idx(grey), "labels-idx1": idx(LABELS[:20].astype(np.uint8))}
    sets = load(name, {f"{stem}-{part}-ubyte.gz": parts[part] for stem in ("train", "t10k") for part in parts})
    assert sets[f"{name}/test"]["label"][19] == last
    assert np.array_equal(np.array(open_image(sets[f"{name}/train"]["image"][7]))[..., 0], grey[7])


TREC = dict.fromkeys(
    ("train_5500.label", "TREC_10.label"), b"NUM:date When , then ?\nLOC:city A caf\xe9 ?\nHUM:ind Who ?\n" * 20
)


def test_trec_and_its_seeded_noise(load, tmp_path):
    train = load("trec6", TREC)["trec6/train"]
    assert train[["text", "label", "label_fine"]].iloc[1].tolist() == ["A café ?", "LOC", "LOC:city"]
    assert moves(train, "noisy_pair30") == {("HUM", "LOC"), ("LOC", "NUM"), ("NUM", "HUM")}
    with pytest.raises(SystemExit, match="exists"):
        load("trec6", TREC)
    main(["trec6", "--data", str(tmp_path / "again"), "--from", str(tmp_path / "from")])
    assert read_table(tmp_path / "again/trec6/train.csv").equals(train)


def test_sst2(load):
    sets = load("sst2", {f"stsa.binary.{part}": f"1 a fine {part}\n0 dull\n" for part in ("train", "dev", "test")})
    assert sets["sst2/validation"].to_numpy().tolist() == [["a fine dev", "positive"], ["dull", "negative"]]


@pytest.mark.parametrize(("name", "stem"), [("agnews", "ag_news_csv"), ("dbpedia", "dbpedia_csv")])
def test_titles_and_bodies(name, stem, load):
    files = dict.fromkeys(("train.csv", "test.csv"), b'"2","NA"," Say ""hi"", twice"\n"1","One","more"\n')
    sets = load(name, {f"{stem}.tgz": tar(stem, files | {"classes.txt": b"World\nSci/Tech\n"})})
    assert sorted(sets[f"{name}/test"].to_numpy().tolist()) == [
        ['NA Say "hi", twice', "Sci/Tech"],
        ["One more", "World"],
    ]


def test_the_first_rows_of_a_sorted_source_hold_every_class(load):
    files = dict.fromkeys(("train.csv", "test.csv"), b"1,a,b\n" * 50 + b"2,c,d\n" * 50) | {"classes.txt": b"x\ny\n"}
    sets = load("dbpedia", {"dbpedia_csv.tgz": tar("dbpedia_csv", files)})
    assert all(set(table["label"].head(20)) == {"x", "y"} for table in sets.values())


def test_a_file_is_downloaded_once(monkeypatch, tmp_path):
    with pytest.raises(SystemExit, match=r"train_5500\.label cannot be downloaded"):
        main(["trec6", "--data", str(tmp_path)])
    assert not (tmp_path / "trec6").exists()
    (tmp_path / ".downloads/trec6/TREC_10.label").write_bytes(TREC["TREC_10.label"])
    left = {"train_5500.label": TREC["train_5500.label"]}
    monkeypatch.setattr(
        published, "download_url_to_file", lambda url, to: Path(to).write_bytes(left.pop(Path(url).name))
    )
    main(["trec6", "--data", str(tmp_path)])
    assert not left and {case.folder.name for case in find_cases(tmp_path)} == {"trec6"}


def test_clothing1m_verifies_only_with_its_clean_training_labels(load):
    lists = {
        "category_names_eng.txt": "T-Shirt\nDown Coat\n",
        "noisy_label_kv.txt": "images/0/web.jpg 1\nimages/0/both.jpg 0\nimages/0/test.jpg 1\n",
        "clean_label_kv.txt": "images/0/both.jpg 1\nimages/0/clean.jpg 0\nimages/0/val.jpg 1\nimages/0/test.jpg 0\n",
        "noisy_train_key_list.txt": "images/0/web.jpg\n",
        "clean_train_key_list.txt": "images/0/both.jpg\nimages/0/clean.jpg\n",
        "clean_val_key_list.txt": "images/0/val.jpg\n",
        "clean_test_key_list.txt": "images/0/test.jpg\n",
    }
    sets = load("clothing1m", lists | pictures(*(f"images/0/{n}.jpg" for n in ("web", "both", "clean", "val", "test"))))
    assert {name.partition("/")[2]: rows(table) for name, table in sets.items()} == {
        "train": [("both.jpg", "Down Coat", "T-Shirt"), ("web.jpg", None, "Down Coat")],
        "clean": [("both.jpg", "Down Coat"), ("clean.jpg", "T-Shirt")],
        "validation": [("val.jpg", "Down Coat")],
        "test": [("test.jpg", "T-Shirt")],
    }
    assert open_image(sets["clothing1m/test"]["image"][0]).size == (4, 4)


@pytest.mark.parametrize(("name", "kept"), [("webvision", 3), ("webvision50", 1)])
def test_webvision(name, kept, load, tmp_path):
    lists = {
        "info/train_filelist_google.txt": "google/q0001/a.jpg 49\ngoogle/q0001/b.jpg 50\n",
        "info/train_filelist_flickr.txt": "flickr/q0001/c.jpg 0\n",
        "info/val_filelist.txt": "val000001.jpg 49\n",
    }
    images = pictures("google/q0001/a.jpg", "google/q0001/b.jpg", "flickr/q0001/c.jpg", "val_images_256/val000001.jpg")
    sets = load(name, lists | images)
    assert rows(sets[f"{name}/train"]) == [("a.jpg", None, 49), ("b.jpg", None, 50), ("c.jpg", None, 0)][:kept]
    assert rows(sets[f"{name}/test"]) == [("val000001.jpg", 49)]
    case = Case(tmp_path / "data" / name, "web")
    assert not case.has_truth and case.classes()[case.truth("test")].tolist() == [49]
    assert open_image(case.inputs().items[0]).size == (4, 4)


@pytest.mark.parametrize("folder", ["mini-imagenet", "stanford_cars"])
def test_controlled_noise_has_a_folder_for_each_level(folder, load, capsys):
    lists = dict.fromkeys(("red_noise_nl_0.0", "blue_noise_nl_0.0"), "a.jpg 0\nb.jpg 1\n") | {
        "red_noise_nl_0.15": "a.jpg 0\nweb.jpg 1\ngone.jpg 1\n",
        "blue_noise_nl_0.05": "a.jpg 1\nb.jpg 1\n",
        "clean_validation": "val.jpg 1\n",
    }
    files = {f"{folder}/split/{name}": lines for name, lines in lists.items()}
    name = folder.replace("_", "-")
    with pytest.raises(SystemExit, match="1 of 1 listed images are missing"):
        load(f"red-{name}", files)
    load(f"red-{name}", pictures("images/a.jpg", "images/b.jpg", "images/web/web.jpg", "images/val.JPEG"))
    assert "1 of 3 listed images are missing" in capsys.readouterr().out
    sets = load(f"blue-{name}", {})
    assert rows(sets[f"red-{name}-15/train"]) == [("a.jpg", 0, 0), ("web.jpg", None, 1)]
    assert rows(sets[f"blue-{name}-05/train"]) == [("a.jpg", 0, 1), ("b.jpg", 1, 1)]
    assert rows(sets[f"red-{name}-00/test"]) == [("val.JPEG", 1)]


def test_a_set_that_is_not_downloaded_asks_for_its_folder(load):
    with pytest.raises(SystemExit, match="--from"):
        load("clothing1m", {})
