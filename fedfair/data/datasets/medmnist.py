"""The MedMNIST sets (Yang et al., 2023) whose images are flat and have one label each, at 28×28."""

from dataclasses import replace
from pathlib import Path

from fedfair.data.arrays import read_npz
from fedfair.data.dataset import Dataset
from fedfair.data.datasets.download import Download

ADDRESS = "https://zenodo.org/records/10519652/files"
SETS = {  # what each shows, and the MD5 that the makers' package, medmnist 3.0.2, gives it
    "bloodmnist": ("17,092 blood cells of 8 types", "7053d0359d879ad8a5505303e11de1dc"),
    "breastmnist": ("780 breast ultrasound images, malignant or not", "750601b1f35ba3300ea97c75c52ff8f6"),
    "dermamnist": ("10,015 skin lesions of 7 kinds; not for commercial use", "0744692d530f8e62ec473284d019b0c7"),
    "octmnist": ("109,309 retinal scans with 4 diagnoses", "c68d92d5b585d8d81f7112f81e2d0842"),
    "organamnist": ("58,830 axial CT slices of 11 organs", "68e3f8846a6bd62f0c9bf841c0d9eacc"),
    "organcmnist": ("23,583 coronal CT slices of 11 organs", "b9ceb9546e10131b32923c5bbeaea2b1"),
    "organsmnist": ("25,211 sagittal CT slices of 11 organs", "9ab87b696fb54e2a387ebe992d6ed5f1"),
    "pathmnist": ("107,180 patches of colon tissue of 9 types", "a8b06965200029087d5bd730944a56c1"),
    "pneumoniamnist": ("5,856 chest X-rays, with pneumonia or not", "28209eda62fecd6e6a2d98b1501bb15f"),
    "retinamnist": ("1,600 retinas in 5 grades of retinopathy", "bd4c0672f1bba3e3a89f0e4e876791e4"),
    "tissuemnist": ("236,386 kidney cells of 8 types", "ebe78ee8b05294063de985d821c1c34b"),
}
NAMED = {name: f"{shows} (MedMNIST)." for name, (shows, _) in SETS.items()}


def read(name: str, folder: Path) -> Dataset:
    """One set. Most have uneven classes, so they are scored by more than accuracy."""
    folder = folder / "medmnist"
    subset = folder / f"{name}_train1000.npz"
    if subset.exists() and not (folder / f"{name}.npz").exists():
        note = f"{name} was read from the subset {subset.name}, not the full set; its test rows come from there too."
        dataset = read_npz(subset, notes=(note,))
    else:
        [path] = Download(f"{ADDRESS}/{name}.npz", f"md5:{SETS[name][1]}").fetch(name, folder)
        dataset = read_npz(path)
    return replace(dataset, kind="scans", further_scores=True)
