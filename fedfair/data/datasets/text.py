"""The named sets of sentences, and how words become numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from fedfair.data.dataset import FIRST_WORD, PADDING, UNKNOWN, Dataset, Encoding, Schema
from fedfair.data.datasets.download import Download, damaged
from fedfair.vectors import Ints

MOST_WORDS = 8_000
"""The embedding table is most of a text model, and every step, message and reward pays for all of it."""
_LONGEST = 64  # the longest sentence of either set has 59 words

MR = Download(
    "https://www.cs.cornell.edu/people/pabo/movie-review-data/rt-polaritydata.tar.gz",
    "sha256:a05befe52aafda71d458d188a1c54506a998b1308613ba76bbda2e5029409ce9",
    ("rt-polaritydata/rt-polarity.neg", "rt-polaritydata/rt-polarity.pos"),
)
SST = Download(
    "https://nlp.stanford.edu/sentiment/trainDevTestTrees_PTB.zip",
    "sha256:5c613a4f673fc74097d523a2c83f38e0cc462984d847b82c7aaf36b01cbbbfcc",
    ("trees/train.txt", "trees/dev.txt", "trees/test.txt"),
)
_SENTIMENTS = ("very negative", "negative", "neutral", "positive", "very positive")
_ROOT, _LEAF = re.compile(r"\(([0-4]) .+\)"), re.compile(r"\([0-4] ([^()]+)\)")


def mr(folder: Path) -> Dataset:
    """10,662 sentences from film reviews, positive or negative (Pang and Lee)."""
    parts = [_lines(path, "cp1252") for path in MR.fetch("mr", folder / "mr")]
    sentences = [line.lower().split() for line in chain(*parts)]
    dataset = from_sentences(sentences, np.repeat([0, 1], list(map(len, parts))), ("negative", "positive"))
    return replace(dataset, test_share=0.15)  # which leaves the paper's 8,000 for clients


def sst5(folder: Path) -> Dataset:
    """11,855 sentences from film reviews, in five grades of sentiment (Socher et al.)."""
    sentences, labels = [], []
    for path in SST.fetch("sst5", folder / "sst" / "trees"):
        trees = _lines(path, "utf-8")
        for number, tree in enumerate(trees, 1):
            if not (root := _ROOT.fullmatch(tree)):
                raise damaged(path, f"line {number} is not a labelled tree")
            sentences.append(_LEAF.findall(tree.lower()))
            labels.append(int(root[1]))
    return from_sentences(sentences, np.array(labels), _SENTIMENTS, test_rows=len(trees))


def from_sentences(
    sentences: Sequence[Sequence[str]], labels: Ints, classes: tuple[str, ...], test_rows: int = 0
) -> Dataset:
    """A data set from lists of words. Each becomes a row of word numbers, padded or cut to one length."""
    schema = Schema(classes)

    def fit_encoding(rows: Ints) -> Encoding:
        counts = Counter(chain.from_iterable(sentences[row] for row in rows))
        # Words seen once stay unknown, so that the model learns what to make of an unknown word.
        words = [word for word, count in counts.most_common(MOST_WORDS) if count > 1]
        numbers = {word: number for number, word in enumerate(words, FIRST_WORD)}

        def inputs(wanted: Ints) -> Ints:
            x = np.full((len(wanted), _LONGEST), PADDING, dtype=np.int64)
            for line, row in zip(x, wanted, strict=True):
                line[: len(sentences[row])] = [numbers.get(word, UNKNOWN) for word in sentences[row][:_LONGEST]]
            return x

        vocabulary = ["<padding>", "<unknown>", *words]
        return Encoding(inputs, {"vocabulary": vocabulary}, replace(schema, vocabulary=len(vocabulary)))

    return Dataset("text", schema, labels.astype(np.int64), fit_encoding, test_rows)


def _lines(path: Path, encoding: str) -> list[str]:
    try:
        lines = [line.strip() for line in path.read_text(encoding).split("\n") if line.strip()]
    except (OSError, UnicodeError) as error:
        raise damaged(path, error) from error
    if not lines:
        raise damaged(path, "it is empty")
    return lines
