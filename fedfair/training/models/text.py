"""Networks for sentences, which arrive as rows of word numbers."""

import torch
from torch import Tensor, nn

from fedfair.data.dataset import PADDING

_DIMENSIONS, _FILTERS, _WIDTH = 300, 3 * 128, 3  # the paper's three banks have one width, so they are one bank


class TextCNN(nn.Module):
    """The NeurIPS'21 network: embed, convolve, take the maximum over time, ReLU, dropout, and one linear layer.

    It computes what those layers give on a sentence with three or more paddings after it. But each distinct word
    of a batch goes through the filters only once, and of the padding only the first window is looked at.
    """

    def __init__(self, vocabulary: int, classes: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, _DIMENSIONS, padding_idx=PADDING)
        self.embedding.weight.data *= 0.1  # at torch's scale of 1, training hardly moves a word from where it began
        self.convolution = nn.Conv1d(_DIMENSIONS, _FILTERS, _WIDTH)
        self.dropout = nn.Dropout(0.5)
        self.output = nn.Linear(_FILTERS, classes)

    def forward(self, words: Tensor) -> Tensor:
        distinct, places = torch.unique(nn.functional.pad(words, (0, _WIDTH), value=PADDING), return_inverse=True)
        filters = self.convolution.weight.permute(2, 0, 1).reshape(-1, _DIMENSIONS)
        # Row _WIDTH·w + k: what word w adds to each filter from position k of a window.
        terms = nn.functional.linear(self.embedding(distinct), filters).view(-1, _FILTERS)
        windows = places.unfold(1, _WIDTH, 1) * _WIDTH + torch.arange(_WIDTH, device=words.device)
        counts = (words != PADDING).sum(dim=1) + 1
        windows = windows[torch.arange(windows.shape[1], device=words.device) < counts[:, None]]
        responses = nn.functional.embedding_bag(windows, terms, mode="sum")
        every = torch.arange(len(responses), device=words.device)
        strongest = nn.functional.embedding_bag(every, responses, counts.cumsum(0) - counts, mode="max")
        assert self.convolution.bias is not None
        logits: Tensor = self.output(self.dropout((strongest + self.convolution.bias).relu()))
        return logits


def bag_of_words(vocabulary: int, _network: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    """A hook before a network that knows nothing of text: 1 for each word that a sentence holds, else 0."""
    [words] = inputs
    bags = torch.zeros(len(words), vocabulary, device=words.device).scatter_(1, words, 1.0)
    bags[:, PADDING] = 0
    return bags
