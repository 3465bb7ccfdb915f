"""What every report shares: one self-contained HTML page, with figures inside it."""

from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import matplotlib
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fedfair.storage.files import write_text

# A feature's own page is named from the package's root, as in acquisition/report.html.
_FOLDERS = [Path(__file__).parent / "templates", Path(__file__).parents[1]]
_TEMPLATES = Environment(loader=FileSystemLoader(_FOLDERS), autoescape=True, undefined=StrictUndefined)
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


def draw_into(stream: IO[bytes], draw: Callable[[Axes], object], kind: str) -> None:
    """Write what `draw` puts on a fresh pair of axes, as svg or pdf."""
    with matplotlib.rc_context(_STYLE):
        canvas = Figure(figsize=(5.2, 3.6), layout="constrained")
        draw(canvas.add_subplot())
        canvas.savefig(stream, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})


def figure(draw: Callable[[Axes], object]) -> str:
    """A figure as the `src` of an image."""
    draw_into(svg := BytesIO(), draw, "svg")
    return "data:image/svg+xml;base64," + b64encode(svg.getvalue()).decode()


def write_page(path: Path, template: str, **values: object) -> None:
    """Fill `template`, escaping every value, and write it to `path`."""
    write_text(path, _TEMPLATES.get_template(template).render(values))
