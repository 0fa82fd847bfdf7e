"""An operation of the user's own, with its derivative rule."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pullback import _core
from pullback._core import Error, Tensor
from pullback._operands import TensorLike, alike
from pullback._spaces import Shape


class CustomOp:
    """An operation on floats of one type, which works wherever a built-in one does, but for exports.

    Args:
        forward: A pure function of one NumPy array for each input. It runs on every call, even if compiled.
        vjp: Given (inputs, output, cotangent), it returns a cotangent for each input. Made of tensor
            operations, it gives every higher order too.
        shape: Given the inputs' shapes, it returns the output's. Without it they must all be the same.
    """

    def __init__(
        self,
        name: str,
        forward: Callable[..., ArrayLike],
        vjp: Callable[[list[Tensor], Tensor, Tensor], Any],
        shape: Callable[[list[Shape]], Sequence[int]] | None = None,
    ) -> None:
        self.name, self._forward, self._vjp, self._shape = name, forward, vjp, shape

    def __call__(self, *inputs: TensorLike) -> Tensor:
        op = _core.custom_op(self.name, len(inputs), self._shape, self._compute, self._cotangents)
        return op(alike(*inputs, floats=True))

    def _compute(self, inputs: list[Tensor], shape: Shape) -> Tensor:
        result = np.asarray(self._forward(*(each.numpy() for each in inputs)))
        if result.shape != shape or result.dtype.kind not in "fiub":
            raise Error(
                f"{self.name}: forward must give numbers of shape {shape}, or the op needs a shape=, "
                f"but it gives {result!r:.200}"
            )
        return Tensor(np.asarray(result, inputs[0].dtype, order="C"))

    def _cotangents(self, inputs: list[Tensor], output: Tensor, cotangent: Tensor) -> list[Tensor]:
        result = self._vjp(inputs, output, cotangent)
        listed = list(result) if isinstance(result, list | tuple) else [result]
        if not all(isinstance(each, Tensor) for each in listed):
            raise Error(f"{self.name}: its vjp must give a tensor for each input, but gives {result!r:.200}")
        return listed
