"""The base of all settings: strict about keys, and clear about what is wrong."""

from collections.abc import Mapping
from typing import Any, Self, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from fedfair.errors import InputError, unknown


class Settings(BaseModel):
    """A checked, immutable group of settings. A field's docstring is its help text."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any], section: str = "") -> Self:
        """Check `values`, or raise one `InputError` about the first fault. `section` prefixes its key."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            raise cls._explain(error, [section] if section else []) from None

    def to_toml(self) -> dict[str, Any]:
        """These settings as plain values, which `parse` takes back."""
        return self.model_dump(mode="json", exclude_none=True)

    @classmethod
    def defaults_for(cls, kind: str, model: str) -> dict[str, Any]:
        """Hook: the defaults that differ for this kind of data and this model."""
        return {}

    @classmethod
    def _explain(cls, error: ValidationError, path: list[str]) -> InputError:
        fault = error.errors()[0]
        if isinstance(cause := fault.get("ctx", {}).get("error"), InputError):
            return cause
        group: type[Settings] = cls
        for key in map(str, fault["loc"]):
            if key not in group.model_fields:
                known = (".".join([*path, name]) for name in group.model_fields)
                return unknown("setting", ".".join([*path, key]), known)
            path = [*path, key]
            annotation = group.model_fields[key].annotation
            inner = next(iter(get_args(annotation)), annotation)  # a section may be optional
            if not (isinstance(inner, type) and issubclass(inner, Settings)):
                break
            group = inner
        if fault["type"] == "missing":
            return InputError(f"The setting {'.'.join(path)} is required: give it a value.")
        rule = fault["msg"].replace("Input should", "it should", 1).removeprefix("Value error, ")
        return InputError(f"The setting {'.'.join(path)} cannot be {fault['input']!r}: {rule}.")
