"""Keyword arguments as a run's settings, which the library declares and checks."""

import keyword
import tomllib
from collections.abc import Mapping
from typing import Any

import numpy as np

from pullback import _core


def _as_toml(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.ravel().tolist() if value.ndim > 0 else value.item()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_as_toml, value))}]"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def as_text(options: Mapping[str, Any]) -> dict[str, str]:
    """An option whose name Python reserves may be written with an underscore, as in lambda_."""
    names = (name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name for name in options)
    return dict(zip(names, map(_as_toml, options.values()), strict=True))


def apply(config: _core.Config, options: Mapping[str, Any]) -> None:
    config.set_all([f"{name}={value}" for name, value in as_text(options).items()])


class _Defaults(dict[str, Any]):
    def __init__(self, rows: list[list[str]]) -> None:
        values = tomllib.loads("\n".join(f"{name} = {value}" for name, value, *_ in rows))
        super().__init__({name: None if value == "none" else value for name, value in values.items()})
        self._rows = rows

    def __str__(self) -> str:
        return "\n".join(
            f"{name} = {value}\n    {purpose} ({allowed})" for name, value, purpose, allowed in self._rows
        )


def options(algorithm: str) -> Mapping[str, Any]:
    """An algorithm's options and their defaults, before any preset. Printed, it explains each of them."""
    return _Defaults(_core.describe_options(algorithm))
