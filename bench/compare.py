"""Times a workload in pullback and in jitted JAX, in alternating runs on one core.

For training, pullback's time is its whole process. JAX's leaves out starting Python and compiling.
"""

import argparse
import os
import statistics
import sys
import tempfile
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from program import BENCH, add_program_flag, run

# Takes a seed, and gives pullback's seconds and its peak of memory in megabytes.
Measure = Callable[[int], tuple[float, float]]


def peer_flags(workload: dict[str, Any]) -> list[str]:
    """The workload's sizes. The peer's other settings are fixed."""
    hidden = workload.get("hidden", [])
    if workload.get("environment") != "Pendulum-v1" or len(hidden) != 2 or hidden[0] != hidden[1]:
        raise SystemExit("the JAX peer needs Pendulum-v1 and two hidden layers of one width")
    sizes = ("steps", "envs", "rollout", "epochs", "batch")
    flags = [f"--{name}={int(workload[name])}" for name in sizes if name in workload]
    return [f"--algo={workload['algorithm']}", f"--hidden={hidden[0]}", *flags]


def spread(seconds: list[float]) -> str:
    return f"{statistics.median(seconds):.3f} s (from {min(seconds):.3f} to {max(seconds):.3f})"


def training(args: argparse.Namespace) -> tuple[Measure, list[object]]:
    workload = tomllib.loads(Path(args.workload).read_text())
    workload["steps"] = args.steps or workload["steps"]
    train = [args.program, "train", workload["algorithm"], workload["environment"], "--config", args.workload]

    def measure(seed: int) -> tuple[float, float]:
        with tempfile.TemporaryDirectory() as folder:
            trained = run(
                *train, f"--steps={workload['steps']}", f"--seed={seed}", "--threads=1", "--out", folder
            )
        return trained.seconds, trained.peak_mb

    return measure, [BENCH / "peers/jax_rl.py", *peer_flags(workload)]


def meta_gradient(args: argparse.Namespace) -> tuple[Measure, list[object]]:
    _, network, inner_steps = args.workload.split("/")
    benchmarks = args.program.with_name("pullback_bench")

    def measure(_seed: int) -> tuple[float, float]:
        timed = run(benchmarks, f"--benchmark_filter=^{args.workload}$", "--benchmark_format=json")
        return timed["benchmarks"][0]["real_time"] * 1e-9, timed.peak_mb

    return measure, [BENCH / "peers/jax_maml.py", f"--network={network}", f"--inner-steps={inner_steps}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workload", help="a file in bench/workloads, or a benchmark such as MetaGradient/point/1"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, help="a shorter run than the workload's")
    parser.add_argument("--core", type=int, default=max(os.sched_getaffinity(0)))
    add_program_flag(parser)
    args = parser.parse_args()
    measure, peer = meta_gradient(args) if args.workload.startswith("MetaGradient/") else training(args)

    os.sched_setaffinity(0, {args.core})  # Children inherit it.
    ours, theirs, peak_mb = [], [], 0.0
    for seed in range(args.rounds):
        seconds, megabytes = measure(seed)
        ours.append(seconds)
        peak_mb = max(peak_mb, megabytes)
        # The peer reports the median of three runs, so that its first, cold one does not count against it.
        theirs.append(run(sys.executable, *peer, "--repeats=3")["wall_s"])
        print(f"round {seed + 1}: pullback {ours[-1]:.3f} s, JAX {theirs[-1]:.3f} s", file=sys.stderr)

    print(f"{args.workload}, {args.rounds} rounds")
    print(f"pullback  {spread(ours)}, at most {peak_mb:.0f} MB resident")
    print(f"JAX       {spread(theirs)}")
    print(f"ratio     {statistics.median(theirs) / statistics.median(ours):.2f}")


if __name__ == "__main__":
    main()
