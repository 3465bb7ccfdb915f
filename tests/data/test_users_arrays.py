"""Users' arrays and models, in the forms that they come in."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import fedfair

QUICK = {"strategy": "fedavg", "rounds": 5, "standalone": False, "tune": False, "eval_every": 0, "contributions": False}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def summary(dataset, **settings):
    return fedfair.run(dataset=dataset, **QUICK | {"clients": 3} | settings).summary


def separable(rows=600):
    x = torch.randn(rows, 8, generator=torch.Generator().manual_seed(1))
    return x, (x[:, :3].sum(1) > 0).long()


class Wrapped(nn.Module):
    def __init__(self, inner, before=lambda x: x, after=lambda z, training: z):
        super().__init__()
        self.inner, self.before, self.after = inner, before, after

    def forward(self, x):
        return self.after(self.inner(self.before(x)), self.training)


@pytest.mark.parametrize(
    ("cast", "kind"),
    [(lambda x: x, torch.int64), (lambda x: x.long().clamp(0, 19), torch.int32), (torch.abs, torch.uint8)],
)
def test_token_ids_reach_an_embedding_as_they_are(cast, kind):
    tokens = torch.randint(0, 20, (1_500, 6))
    model = Wrapped(nn.Sequential(nn.Embedding(20, 8), nn.Flatten(), nn.Linear(48, 2)), cast)
    run = fedfair.run(
        dataset=TensorDataset(tokens.to(kind), tokens[:, -1] % 2),
        model=model,
        **QUICK | {"rounds": 15, "lr": 0.2, "contributions": True, "clients": 3},
    )
    assert run.summary["mean"] > 0.9
    assert run.clients.contribution.is_monotonic_increasing


def vital_signs():
    x = torch.randn(900, 12, 4)
    y = (x[:, -3:, 0].sum(1) > 0).long()
    return x * torch.tensor([0.05, 0.6, 15.0, 60_000.0]) + torch.tensor([0.4, 37.0, 80.0, 250_000.0]), y


@pytest.mark.parametrize(
    ("shaped", "model"),
    [
        (lambda x: x, lambda: "mlp"),
        (
            lambda x: x,
            lambda: nn.Sequential(
                Wrapped(nn.GRU(4, 8, batch_first=True), after=lambda z, _: z[0][:, -1]), nn.Linear(8, 2)
            ),
        ),
        (lambda x: x.transpose(1, 2), lambda: nn.Sequential(nn.Conv1d(4, 2, 12), nn.Flatten())),
        (lambda x: x.transpose(1, 2).reshape(-1, 4, 2, 2, 3), lambda: nn.Conv3d(4, 2, (2, 2, 3))),
    ],
)
def test_sequences_and_volumes_keep_their_shape_and_each_sign_gets_its_own_scale(shaped, model):
    x, y = vital_signs()
    assert summary(TensorDataset(shaped(x), y), model=model(), rounds=15, lr=0.2)["mean"] > 0.85


def test_a_model_with_weights_gets_its_inputs_as_they_were_given():
    x, y = separable()
    model = nn.Linear(8, 2)
    model.weight.data, model.bias.data = torch.tensor([[0.0] * 8, [0.1] * 3 + [0] * 5]), torch.tensor([0, -15.0])
    data = TensorDataset(50 + 10 * x, y)
    assert summary(data, model=model, rounds=1, lr=1e-9)["mean"] == 1
    assert summary(data, model=model, rounds=1, lr=1e-9, scale=True)["mean"] < 0.6


def test_a_convolution_for_channels_first_still_takes_kerass_images():
    images, y = np.random.default_rng(0).integers(256, size=(2, 100, 9, 9), dtype=np.uint8)[0], np.arange(100) % 2
    model = nn.Sequential(nn.Conv2d(1, 2, 9), nn.Flatten())
    assert (
        summary({"x_train": images // (1 + 3 * y[:, None, None]).astype(np.uint8), "y_train": y}, model=model)["mean"]
        > 0.9
    )


@pytest.mark.parametrize(
    ("outputs", "after"),
    [
        (1, lambda z, _: z),
        (1, lambda z, _: z.squeeze(1)),
        (2, lambda z, _: {"hidden": z * 0, "logits": z}),
        (2, lambda z, training: (z, -z) if training else z),
    ],
)
def test_one_logit_dicts_and_tuples_are_taken(outputs, after):
    assert (
        summary(TensorDataset(*separable()), model=Wrapped(nn.Linear(8, outputs), after=after), lr=0.2)["mean"] > 0.85
    )


@pytest.mark.parametrize(("outputs", "end"), [(4, nn.Softmax(1)), (4, nn.LogSoftmax(1)), (1, nn.Sigmoid())])
def test_probabilities_at_the_end_give_the_result_of_logits(outputs, end):
    x, layer = separable()[0], nn.Linear(8, outputs)
    data = TensorDataset(x, x[:, : max(2, outputs)].argmax(dim=1))
    runs = [fedfair.run(dataset=data, model=nn.Sequential(layer, *last), **QUICK) for last in ([], [end])]
    torch.testing.assert_close(*(torch.load(run.path / "models/client-0.pt") for run in runs))


def test_other_forms_of_rows_give_the_same_result():
    x, y = separable()
    x = x.bfloat16().float()
    usual = summary(TensorDataset(x, y))["mean"]
    for dataset in (
        [{"img": a, "label": b} for a, b in zip(x, y, strict=True)],
        [{"id": 1, "target": int(b), "features": a.tolist()} for a, b in zip(x, y, strict=True)],
        TensorDataset(x.bfloat16(), y),
        (x.numpy(), y.numpy()),
        DataLoader(TensorDataset(x, y), 32),
    ):
        assert summary(dataset)["mean"] == usual
    assert summary(TensorDataset(x, y), model=nn.Linear(8, 2).bfloat16())["mean"] > 0.85
    with pytest.raises(fedfair.InputError, match="several labels a row"):
        summary(TensorDataset(x, (x[:, :3] > 0).float()))


def test_data_that_is_split_by_client_is_taken_in_any_form():
    x, y = separable(300)
    pairs = {name: (x[k::3], y[k::3]) for k, name in enumerate("abc")}
    Path("sites").mkdir()
    for name, (own, labels) in pairs.items():
        np.savez(f"sites/{name}.npz", x_train=own, y_train=labels)
    sets = {name: TensorDataset(*pair) for name, pair in pairs.items()}
    frames = {name: pd.DataFrame(own.numpy()).assign(y=labels.numpy()) for name, (own, labels) in pairs.items()}
    job = QUICK | {"folds": 1}
    runs = [fedfair.run(dataset=each, **job) for each in (sets, pairs, "sites", list(sets.values()))]
    runs.append(fedfair.run(dataset=frames, label="y", **job))
    assert [run.summary["members"] for run in runs] == [list("abc")] * 3 + [[0, 1, 2], list("abc")]
    assert len({run.summary["mean"] for run in runs}) == 1


@pytest.mark.parametrize(("above", "members"), [([""], 3), (["train", "Test"], 3), (["north", "south"], 2)])
def test_a_folder_of_pictures(above, members):
    rng = np.random.default_rng(0)
    for number in range(120):
        folder = Path("pictures", above[number // 2 % len(above)], ["dark", "light"][number % 2])
        folder.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(100, size=(16 + (number == 5), 16, 3), dtype=np.uint8) + 120 * (number % 2)
        Image.fromarray(pixels).save(folder / f"{number}.{['png', 'JPG'][number % 3 == 0]}")
    found = summary("pictures", model="logistic", clients=members, folds=1)
    assert found["mean"] == 1
    assert "The classes are dark, light." in found["notes"]
    assert ("data set's own" in found["held_out"]) == ("train" in above)


def test_labels_are_checked():
    x, y = separable(900)
    parts = {"x_train": x[:700], "y_train": y[:700], "x_test": x[700:]}
    for test_labels in (y[700:] + 1, -torch.ones(200).long(), 7 * y[700:]):
        with pytest.raises(fedfair.InputError, match="which no training row has"):
            summary(parts | {"y_test": test_labels})
    unlabelled = TensorDataset(x, torch.where(torch.rand(900) < 0.3, -1, y))
    assert "--set missing=-1" in summary(unlabelled)["cautions"][0]
    assert summary(unlabelled, missing=-1)["mean"] > 0.9
    ages = summary(TensorDataset(x, (60 + 6 * x.sum(1)).round()), rounds=30)
    assert (ages["metric"], ages["mean"] > 0.95) == ("r2", True)
    assert "--task classes" in ages["cautions"][0]
