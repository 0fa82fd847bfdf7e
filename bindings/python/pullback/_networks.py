"""A network of the user's own, as the library calls it."""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from pullback import _core
from pullback._core import InputError, Tensor
from pullback._operands import tensor

MakeNetwork: TypeAlias = Callable[[str, int, int], Any]
_MLP_OPTIONS = ("hidden", "critic_hidden", "activation", "layer_norm", "precision")


def within(network: str, name: str) -> str:
    return name if name.startswith(network + ".") else f"{network}.{name}"


class _Adapter:
    """The library wants each weight's name to begin with its network's. The network sees its own names."""

    def __init__(self, make: MakeNetwork, name: str, inputs: int, outputs: int) -> None:
        self._name, self._network = name, make(name, inputs, outputs)
        if not callable(self._network) or not hasattr(self._network, "init"):
            raise InputError(
                f"network returned a {type(self._network).__name__}, but must return an object with "
                "init(generator) and __call__(weights, x)"
            )
        self.state_size = operator.index(getattr(self._network, "state_size", 0))
        self._names: dict[str, str] = {}

    def init(self, generator: _core.Generator) -> dict[str, Tensor]:
        weights = self._network.init(generator)
        if not isinstance(weights, Mapping):
            raise InputError(
                f"a network's init must return a dict of weights, not a {type(weights).__name__}"
            )
        self._names = {own: within(self._name, own) for own in weights}
        device = generator.state.device
        return {
            self._names[own]: tensor(value, dtype="float32", device=device) for own, value in weights.items()
        }

    def apply(self, weights: dict[str, Tensor], inputs: list[Tensor]) -> list[Tensor]:
        result = self._network({own: weights[name] for own, name in self._names.items()}, *inputs)
        results = list(result) if self.state_size > 0 and isinstance(result, tuple | list) else [result]
        if len(results) != len(inputs) or not all(isinstance(each, Tensor) for each in results):
            wanted = "two tensors, the output and the state" if self.state_size > 0 else "a tensor"
            raise InputError(f"the network '{self._name}' must return {wanted}, not {result!r:.200}")
        return results


def for_library(make: MakeNetwork | None, options: Iterable[str]) -> Callable[..., Any] | None:
    if make is None:
        return None
    if not callable(make):
        raise InputError(
            f"network must be a class or a function of (name, inputs, outputs), not {make!r:.200}"
        )
    if unused := [name for name in options if name.lower() in _MLP_OPTIONS]:
        raise InputError(f"network takes the place of the MLP, so {' and '.join(unused)} would do nothing")

    def adapted(name: str, inputs: int, outputs: int) -> tuple[Any, Any, int]:
        adapter = _Adapter(make, name, inputs, outputs)
        return adapter.init, adapter.apply, adapter.state_size

    return adapted
