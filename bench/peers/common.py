"""Shared by the peers. Import it before NumPy or JAX: it gives them a thread for each allowed core."""

import argparse
import json
import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

THREADS = len(os.sched_getaffinity(0))  # taskset chooses them.
for _name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[_name] = str(THREADS)
os.environ.setdefault("JAX_PLATFORMS", "cpu")
if THREADS == 1:
    os.environ["XLA_FLAGS"] = f"--xla_cpu_multi_thread_eigen=false {os.environ.get('XLA_FLAGS', '')}".strip()

T = TypeVar("T")


@dataclass(frozen=True)
class Timed(Generic[T]):
    result: T
    wall_s: float
    cpu_s: float


def timed(work: Callable[[], T]) -> Timed[T]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return Timed(result, time.perf_counter() - wall, time.process_time() - cpu)


def summary(runs: Sequence[Timed[T]]) -> dict[str, float]:
    """The median times, and the range of the wall times."""
    wall = [run.wall_s for run in runs]
    return {
        "wall_s": statistics.median(wall),
        "cpu_s": statistics.median(run.cpu_s for run in runs),
        "wall_min_s": min(wall),
        "wall_max_s": max(wall),
    }


def report(**fields: object) -> None:
    """Prints one JSON object, with floats to five digits."""
    print(json.dumps({k: float(f"{v:.5g}") if isinstance(v, float) else v for k, v in fields.items()}))


def workload_parser(description: str | None) -> argparse.ArgumentParser:
    """Takes the sizes of a file in bench/workloads. A peer's other settings are fixed."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--algo", choices=["ppo", "ddpg", "td3"], default="ppo")
    parser.add_argument("--activation", choices=["relu", "tanh"], default="relu")
    sizes = {"steps": 307_200, "batch": 256, "hidden": 64, "envs": 4, "rollout": 1024, "epochs": 2}
    for name, default in (sizes | {"repeats": 3}).items():
        parser.add_argument(f"--{name}", type=int, default=default)
    return parser
