from pathlib import Path

import numpy as np
import pytest

from fedfair import InputError
from fedfair.data.arrays import read_npz

IMAGES = np.random.default_rng(0).integers(256, size=(30, 28, 28), dtype=np.uint8)
LABELS = np.arange(30) % 3


def read(**arrays):
    np.savez("data.npz", **arrays)
    dataset, rows = read_npz(Path("data.npz")), np.arange(30)
    return dataset, dataset.fit_encoding(rows).inputs(rows)


@pytest.mark.parametrize(
    "arrays",
    [
        {"x_train": IMAGES[..., None], "y_train": LABELS[:, None]},
        {"x_train": IMAGES[:, None] / 255, "y_train": LABELS.astype(float)},
        {"X_train": IMAGES, "Y_train": np.eye(3)[LABELS]},
        {"x_train": IMAGES, "y_train": LABELS * 10 + 5},
        {"x_train": IMAGES, "y_train": np.array(["cat", "dog", "eel"])[LABELS]},
        {
            "train_images": IMAGES[:20],
            "train_labels": LABELS[:20],
            "val_images": IMAGES[20:],
            "val_labels": LABELS[20:],
        },
    ],
)
def test_the_usual_ways_to_save_images_read_alike(arrays):
    _, expected = read(x_train=IMAGES, y_train=LABELS)
    dataset, inputs = read(**arrays)
    assert (dataset.kind, dataset.test_rows) == ("digits", 0)
    np.testing.assert_array_equal(dataset.labels, LABELS)
    np.testing.assert_allclose(inputs, expected, atol=1e-5)


def test_colour_channels_come_first():
    dataset, inputs = read(x_train=np.stack([IMAGES, IMAGES * 0, 255 - IMAGES], axis=-1), y_train=LABELS)
    assert dataset.kind == "pictures"
    assert not inputs[:, 1].any()
    np.testing.assert_allclose(inputs[:, 0], -inputs[:, 2], atol=1e-5)


def test_large_features_keep_their_digits():
    _, inputs = read(x_train=1.7e9 + np.arange(30.0)[:, None], y_train=LABELS)
    np.testing.assert_allclose(inputs[:, 0], (np.arange(30) - 14.5) / np.arange(30).std(), atol=1e-5)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": IMAGES, "y": LABELS}, "lacks x_train and y_train; it holds x, y"),
        ({"x_train": IMAGES, "y_train": LABELS, "x_test": IMAGES}, "lacks y_test"),
        ({"x_train": IMAGES, "y_train": LABELS[:5]}, "30 examples"),
        ({"x_train": IMAGES, "y_train": LABELS, "x_test": IMAGES[:, :9], "y_test": LABELS}, "differ in shape"),
        ({"x_train": IMAGES * np.nan, "y_train": LABELS}, "NaN"),
        ({"x_train": IMAGES, "y_train": LABELS / 2}, "fractions.*--task regression"),
        ({"x_train": IMAGES, "y_train": LABELS * 0}, "1 distinct"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(arrays, message):
    with pytest.raises(InputError, match=message):
        read(**arrays)


def test_a_pickle_is_never_opened():
    class Trap:
        def __reduce__(self):
            return Path("unpickled").touch, ()

    with pytest.raises(InputError, match="Save plain arrays"):
        read(x_train=np.array([Trap()]), y_train=LABELS)
    assert not Path("unpickled").exists()
