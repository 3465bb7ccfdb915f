"""The packages of the wheel. All else is in pyproject.toml, which cannot both find packages and move some."""

from setuptools import find_namespace_packages, setup

MOVED = ["strategies", "experiments"]  # they lie beside fedfair/, and install inside it

setup(
    packages=[
        name if name.startswith("fedfair") else f"fedfair.{name}"
        for name in find_namespace_packages(include=[f"{top}*" for top in ("fedfair", *MOVED)], exclude=["*.egg-info"])
    ],
    package_dir={"fedfair": "fedfair"} | {f"fedfair.{name}": name for name in MOVED},
)
