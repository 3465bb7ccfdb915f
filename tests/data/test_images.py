import gzip
import io
import pickle
import tarfile
import threading
from functools import partial
from hashlib import md5
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from torchvision import datasets

from fedfair import InputError
from fedfair.data.datasets import images


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """A server on loopback. `serve(name, content)` publishes a file, and gives its checksum."""
    (root := tmp_path / "served").mkdir()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()

    def publish(name, content):
        (root / name).write_bytes(content)
        return md5(content).hexdigest()

    publish.url = f"http://127.0.0.1:{server.server_port}/"
    yield publish
    server.shutdown()
    server.server_close()


def idx(array):
    return gzip.compress(bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes())


def publish_idx(source, serve, monkeypatch):
    pixels, labels = np.random.default_rng(0).integers(256, size=(6, 28, 28), dtype=np.uint8), np.arange(6, dtype="u1")
    resources = [(name, serve(name, idx(pixels if "images" in name else labels))) for name, _ in source.resources]
    monkeypatch.setattr(source, "mirrors", [serve.url])
    monkeypatch.setattr(source, "resources", resources)


@pytest.mark.parametrize(("read", "source"), [(images.mnist, "MNIST"), (images.fashion_mnist, "FashionMNIST")])
def test_a_set_is_downloaded_once_with_a_progress_bar(read, source, serve, monkeypatch, capsys):
    publish_idx(getattr(datasets, source), serve, monkeypatch)
    dataset = read(Path("data"))
    assert (dataset.kind, dataset.test_rows, dataset.labels.tolist()) == ("digits", 6, [*range(6)] * 2)
    printed = capsys.readouterr()
    assert not printed.out
    assert "100%" in printed.err
    read(Path("data"))
    assert not capsys.readouterr().err


def test_a_download_that_fails_its_checksum_leaves_nothing(serve, monkeypatch):
    publish_idx(datasets.MNIST, serve, monkeypatch)
    serve("t10k-labels-idx1-ubyte.gz", b"cut off")
    with pytest.raises(InputError, match=r"downloading it there failed.*--data-dir"):
        images.mnist(Path("data"))
    assert not list(Path("data").iterdir())


def test_cifar_is_downloaded_and_an_altered_batch_is_never_unpickled(serve, monkeypatch):
    batch = pickle.dumps({"data": np.zeros((2, 3072), np.uint8), "labels": [0, 1], "label_names": ["a", "b"]})
    archive, checksum = io.BytesIO(), md5(batch).hexdigest()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name in ("data_batch_1", "test_batch", "batches.meta"):
            entry = tarfile.TarInfo(f"cifar-10-batches-py/{name}")
            entry.size = len(batch)
            tar.addfile(entry, io.BytesIO(batch))
    for name, value in {
        "url": serve.url + "cifar.tar.gz",
        "tgz_md5": serve("cifar.tar.gz", archive.getvalue()),
        "train_list": [["data_batch_1", checksum]],
        "test_list": [["test_batch", checksum]],
        "meta": datasets.CIFAR10.meta | {"md5": checksum},
    }.items():
        monkeypatch.setattr(datasets.CIFAR10, name, value)
    dataset = images.cifar10(Path("data"))
    assert (dataset.kind, dataset.test_rows, dataset.labels.tolist()) == ("pictures", 2, [0, 1, 0, 1])

    Path("data/cifar-10-batches-py/test_batch").write_bytes(pickle.dumps("something else"))
    with pytest.raises(InputError, match="damaged"):
        images.cifar10(Path("data"))


@pytest.mark.parametrize(
    ("read", "name", "rows"), [(images.mnist, "MNIST", 70_000), (images.cifar10, "cifar10", 30_000)]
)
def test_the_real_sets_are_read_without_writing(read, name, rows, real_data):
    folder = real_data(name)
    before = set(folder.rglob("*"))
    dataset = read(folder)
    assert (len(dataset.labels), dataset.test_rows, len(dataset.schema.classes)) == (rows, 10_000, 10)
    assert set(folder.rglob("*")) == before
