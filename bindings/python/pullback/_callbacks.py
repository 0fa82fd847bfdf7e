"""What a run tells its callbacks, and one that is ready-made."""

import dataclasses
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from pullback._policy import Policy


@dataclasses.dataclass(frozen=True)
class Progress:
    """One row of a run's metrics."""

    folder: Path
    steps: int
    total_steps: int
    updates: int
    seconds: float
    """Since this call of `train` or `resume` began."""
    mean_return: float | None
    """Over the latest row in which an episode finished."""
    metrics: dict[str, float]
    """The row's means by name, with NaN where there was nothing to measure."""
    policy: Policy = None  # type: ignore[assignment]
    """As it is now. A run always gives it."""
    eval_return: float | None = None
    """With `eval_every` or `stop_return`, in the rows for which the policy was evaluated."""


Callback: TypeAlias = Callable[[Progress], object]


class TensorBoard:
    """A callback that logs each row of metrics, by default in the folder tensorboard within the run's."""

    def __init__(self, log_dir: str | os.PathLike[str] | None = None) -> None:
        try:
            from tensorboardX import SummaryWriter
        except ImportError as error:
            raise ImportError("logging to TensorBoard needs the package tensorboardX") from error
        self._open, self._log_dir = SummaryWriter, None if log_dir is None else Path(log_dir).absolute()
        self._writer: Any = None

    def __call__(self, progress: Progress) -> None:
        if self._writer is None:
            folder = progress.folder.absolute() / "tensorboard" if self._log_dir is None else self._log_dir
            # Hides the rows that a killed run logged after its last checkpoint, which will come again.
            self._writer = self._open(os.fspath(folder), purge_step=progress.steps, flush_secs=10)
        for name, value in (progress.metrics | {"eval_return": progress.eval_return}).items():
            if value is not None and math.isfinite(value):
                self._writer.add_scalar(name, value, progress.steps)

    def close(self) -> None:
        """Writes out what remains. A run calls this as it ends."""
        if self._writer is not None:
            self._writer.close()
            self._writer = None
