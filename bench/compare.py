"""Times a workload in pullback and in jitted JAX, in alternating runs on one core.

pullback's time is its whole process. JAX's leaves out starting Python and compiling.
"""

import argparse
import os
import statistics
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from program import BENCH, add_program_flag, run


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path, nargs="?", default=BENCH / "workloads/ppo.toml")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, help="a shorter run than the workload's")
    parser.add_argument("--core", type=int, default=max(os.sched_getaffinity(0)))
    add_program_flag(parser)

    args = parser.parse_args()
    workload = tomllib.loads(args.workload.read_text())
    workload["steps"] = args.steps or workload["steps"]
    # The peer reports the median of three runs, so that its first, cold one does not count against it.
    peer = [sys.executable, BENCH / "peers/jax_rl.py", "--repeats=3", *peer_flags(workload)]
    train = [args.program, "train", workload["algorithm"], workload["environment"], "--config", args.workload]

    os.sched_setaffinity(0, {args.core})  # Children inherit it.
    ours, theirs, peak_mb = [], [], 0.0
    for seed in range(args.rounds):
        with tempfile.TemporaryDirectory() as folder:
            trained = run(
                *train,
                "--steps",
                workload["steps"],
                "--seed",
                seed,
                "--threads",
                1,
                "--out",
                folder,
                "--json",
            )
        ours.append(trained.seconds)
        peak_mb = max(peak_mb, trained.peak_mb)
        theirs.append(run(*peer)["wall_s"])
        print(f"round {seed + 1}: pullback {ours[-1]:.3f} s, JAX {theirs[-1]:.3f} s", file=sys.stderr)

    print(
        f"{args.workload.name}: {trained['steps']} steps, {trained['updates']} updates, {args.rounds} rounds"
    )
    print(f"pullback  {spread(ours)}, at most {peak_mb:.0f} MB resident")
    print(f"JAX       {spread(theirs)}")
    print(f"ratio     {statistics.median(theirs) / statistics.median(ours):.2f}")


if __name__ == "__main__":
    main()
