"""Tables of text as LaTeX, for the packages booktabs and adjustbox."""

import re
from collections.abc import Callable, Iterable

import pandas as pd

_SIGNS = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "–": "--",
    "[": "{[}",
    "]": "{]}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "−": "$-$",
    "†": r"$\dagger$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "β": r"$\beta$",
    "τ": r"$\tau$",
    "ε": r"$\varepsilon$",
    "Γ": r"$\Gamma$",
}


def escaped(words: str) -> str:
    """`words` as LaTeX prints them."""
    text = " ".join(words.split()).translate(str.maketrans(_SIGNS))
    text = re.sub(r"(?<![\w-])-(?=\d)", "$-$", text).replace("$$", "$ $")
    return re.sub(r"(?<!\w)--(?=[a-z])", "-{}-", text)  # a flag, not a dash


def latex_table(cells: pd.DataFrame, caption: str, notes: Iterable[str], plain: Callable[[str], str] = escaped) -> str:
    """A floating table, with its notes under it."""

    def line(row: Iterable[str]) -> str:
        return " & ".join(map(plain, row)) + r" \\"

    return "\n".join(
        [
            r"\begin{table}\centering",
            rf"\caption{{{plain(caption)}}}",
            r"\begin{adjustbox}{max width=\linewidth}",
            rf"\begin{{tabular}}{{l{'r' * (cells.shape[1] - 1)}}}\toprule",
            line(cells.columns) + r" \midrule",
            *map(line, cells.to_numpy()),
            r"\bottomrule\end{tabular}",
            r"\end{adjustbox}",
            rf"\par\smallskip\raggedright\footnotesize {' '.join(map(plain, notes))}",
            r"\end{table}",
        ]
    )
