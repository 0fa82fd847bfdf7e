"""What the package says of itself."""

import ast
import inspect
from pathlib import Path
from typing import Any

import pullback as pb
from pullback import _core

STUB = ast.parse((Path(pb.__file__).parent / "_core.pyi").read_text()).body


def declared(body: list[ast.stmt]) -> set[str]:
    names = {
        getattr(each, "name", None) or getattr(getattr(each, "target", None), "id", "_") for each in body
    }
    return {name for name in names if not name.startswith("_")}


def public(owner: Any) -> set[str]:
    return {name for name in vars(owner) if not name.startswith("_")}


def test_the_stub_declares_what_the_module_has() -> None:
    assert declared(STUB) == public(_core)
    classes = {each.name: declared(each.body) for each in STUB if isinstance(each, ast.ClassDef)}
    shared = classes.pop("_Array")
    for name, members in classes.items():
        assert members | (shared if name in ("Tensor", "Variable") else set()) == public(
            getattr(_core, name)
        ), name


def test_everything_public_is_documented() -> None:
    for name in set(pb.__all__) - {"TensorLike"}:
        lines = (inspect.getdoc(getattr(pb, name)) or "").splitlines()
        assert [line for line in lines if not line.startswith(f"{name}(")], name
