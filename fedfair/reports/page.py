"""What every report shares: one self-contained HTML page, with figures inside it."""

import re
from base64 import b64encode
from collections.abc import Callable
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import IO, Any
from warnings import catch_warnings, filterwarnings

import matplotlib
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.layout_engine import ConstrainedLayoutEngine

from fedfair.storage.files import write_text

# A feature's own page is named from the package's root, as in acquisition/report.html.
_FOLDERS = [Path(__file__).parent / "templates", Path(__file__).parents[1]]
_TEMPLATES = Environment(loader=FileSystemLoader(_FOLDERS), autoescape=True, undefined=StrictUndefined)
_EAST_ASIAN = re.compile("CJK|Source Han|YaHei|Yu Gothic|Malgun|Hiragino|PingFang|WenQuanYi|Arial Unicode")
_STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 10,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",  # the browser draws the text, so any script shows
    "svg.hashsalt": "fedfair",
    "text.parse_math": False,  # a dollar sign in a name is a dollar sign
}


@cache
def _fonts() -> list[str]:
    """The usual font, then any that is installed for Chinese, Japanese and Korean."""
    names = sorted({font.name for font in fontManager.ttflist if _EAST_ASIAN.search(font.name)})
    return ["sans-serif", *names[:3]]


def draw_into(stream: IO[bytes], draw: Callable[[Axes], object], kind: str) -> None:
    """Write what `draw` puts on a fresh pair of axes, as svg or pdf."""
    with matplotlib.rc_context(_STYLE | {"font.family": _fonts()}), catch_warnings():
        if kind == "svg":  # the browser finds its own glyphs
            filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas = Figure(figsize=(5.2, 3.6))
        draw(canvas.add_subplot())
        ConstrainedLayoutEngine().execute(canvas)  # a figure that has an engine of its own is drawn twice
        canvas.savefig(stream, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})


def figure(draw: Callable[[Axes], object]) -> str:
    """A figure as the `src` of an image."""
    draw_into(svg := BytesIO(), draw, "svg")
    return "data:image/svg+xml;base64," + b64encode(svg.getvalue()).decode()


def write_page(path: Path, template: str, **values: object) -> None:
    """Write the filled `template` to `path`."""
    write_text(path, filled(template, **values))


def filled(template: str, **values: object) -> str:
    """`template` as HTML, with every value escaped."""
    return _TEMPLATES.get_template(template).render(values)
