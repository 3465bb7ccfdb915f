"""A folder of image files: CLASS/picture, perhaps under train/ and test/, perhaps under a folder a site."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from fedfair.data.arrays import Named
from fedfair.data.objects import MOST_BYTES
from fedfair.errors import InputError

_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_PARTS = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_LONGEST_SIDE, _LOOKED_AT = 224, 200


def picture_files(folder: Path) -> list[Path]:
    """The pictures in its subfolders."""
    found = (path for path in folder.glob("*/**/*") if path.suffix.lower() in _SUFFIXES)
    return sorted(path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts))


def read_pictures(folder: Path, files: list[Path]) -> dict[str, Named]:
    """Each site's arrays. All pictures get the usual size, and are grey only if all are."""
    sample = [_opened(path) for path in files[:: 1 + len(files) // _LOOKED_AT]]
    size = np.median([picture.size for picture in sample], axis=0)
    width, height = (size * min(1, _LONGEST_SIDE / size.max())).round().astype(int).tolist()
    mode = "L" if all(picture.mode in ("1", "L") for picture in sample) else "RGB"
    if len(files) * width * height * len(mode) > MOST_BYTES / 4:
        raise InputError(
            f"{len(files):,} pictures of {width}×{height} do not fit in memory. Use fewer, or shrink them."
        )
    sites: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for path in files:
        *above, label, _ = path.relative_to(folder).parts
        part = next((_PARTS[name.lower()] for name in above if name.lower() in _PARTS), "train")
        site = sites["/".join(name for name in above if name.lower() not in _PARTS) or folder.name]
        site[f"x_{part}"].append(np.asarray(_opened(path).convert(mode).resize((width, height))))
        site[f"y_{part}"].append(label)
    return {name: {key: np.array(rows) for key, rows in site.items()} for name, site in sites.items()}


def _opened(path: Path) -> Image.Image:
    try:
        with Image.open(path) as picture:
            if picture.mode.startswith(("I", "F")):
                raise ValueError("it has more than 8 bits a pixel, which only an .npz file keeps")
            return ImageOps.exif_transpose(picture)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the picture {path}: {error}. Mend it, or move it away.") from error
