from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import fedfair
from fedfair.data.dataset import PADDING, UNKNOWN
from fedfair.data.datasets import text
from fedfair.training.models.text import TextCNN


def test_the_vocabulary_comes_from_the_fitted_rows_alone():
    sentences = [["good", "film"], ["good", "film", "rare"], ["secret", "secret", "good"]]
    encoding = text.from_sentences(sentences, np.array([0, 1, 1]), ("no", "yes")).fit_encoding(np.arange(2))
    assert encoding.description["vocabulary"][2:] == ["good", "film"]
    assert encoding.inputs(np.array([2]))[0, :4].tolist() == [UNKNOWN, UNKNOWN, 2, PADDING]


def test_the_text_network_equals_its_stock_layers_in_outputs_and_gradients():
    torch.manual_seed(0)
    network = TextCNN(30, 3).eval()
    words = torch.randint(1, 30, (6, 9)) * (torch.arange(9) < torch.tensor([[0], [1], [2], [5], [8], [9]]))
    maps = network.convolution(network.embedding(nn.functional.pad(words, (0, 3))).mT)
    plain, ours = network.output(maps.relu().amax(dim=2)), network(words)
    torch.testing.assert_close(ours, plain)
    gradients = [torch.autograd.grad(each.square().sum(), network.parameters()) for each in (ours, plain)]
    torch.testing.assert_close(*gradients)


def test_a_damaged_tree_names_its_line():
    Path("sst/trees").mkdir(parents=True)
    for name in ("train", "dev", "test"):
        Path(f"sst/trees/{name}.txt").write_text("(3 (2 A) (4 joy))\nnot a tree\n")
    with pytest.raises(fedfair.InputError, match=r"train\.txt is damaged \(line 2"):
        text.sst5(Path())


@pytest.mark.parametrize(("name", "folder", "rows", "tested"), [("mr", "mr", 10_662, 0), ("sst5", "sst", 11_855, 2210)])
def test_the_real_sets_are_read_whole(real_data, name, folder, rows, tested):
    dataset = getattr(text, name)(real_data(folder))
    assert (len(dataset.labels), dataset.test_rows) == (rows, tested)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["cnn", "logistic"])
def test_text_is_learned(real_data, model):
    quick = {"clients": 2, "rounds": 2, "standalone": False, "eval_every": 0, "tune": False}
    run = fedfair.run(dataset="mr", data_dir=real_data("mr"), model=model, strategy="fedavg", **quick)
    assert run.summary["mean"] > 0.65
