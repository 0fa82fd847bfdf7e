"""Trains the presets for MuJoCo's tasks, and prints the table of docs/results.md. Each run takes minutes.

It needs: pip install . "gymnasium[mujoco]"
"""

import argparse
import functools
import json
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from sb3 import mean_return
from timings import print_table

import pullback as pb

BETTER = {
    "HalfCheetah-v5": "sac",
    "Hopper-v5": "ppo",
    "Walker2d-v5": "ppo",
    "Ant-v5": "ppo",
    "Humanoid-v5": "ppo",
}


def train(algorithm: str, task: str, seed: int) -> dict[str, Any]:
    curve, start = [], time.perf_counter()

    def note(now: pb.Progress) -> None:
        curve.append((time.perf_counter() - start, now.mean_return))

    with tempfile.TemporaryDirectory() as folder:
        run = pb.train(algorithm, task, seed=seed, out=folder, callbacks=note)
        seconds = time.perf_counter() - start
        score = mean_return(run.act, task, episodes=20)
        return {"steps": run.config["steps"], "seconds": seconds, "return": score, "curve": curve}


def kept(folder: Path, algorithm: str, task: str, seed: int) -> Any:
    """So that the table can be made a few runs at a time."""
    file = folder / f"{algorithm}_{task}_{seed}.json"
    if not file.exists():
        file.write_text(json.dumps(train(algorithm, task, seed)))
    return json.loads(file.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(BETTER))
    parser.add_argument("--algorithm", help="by default, the better one for each task")
    parser.add_argument("--seeds", nargs="+", type=int, default=[101, 102, 103])
    parser.add_argument("--out", type=Path, default=Path("out/locomotion"), help="keeps the results")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    rows = []
    for task in args.tasks:
        algorithm = args.algorithm or BETTER[task]
        runs = list(map(functools.partial(kept, args.out, algorithm, task), args.seeds))
        minutes = statistics.median(run["seconds"] for run in runs) / 60
        returns = ", ".join(f"{run['return']:,.0f}" for run in runs)
        rows.append([task, algorithm, f"{runs[0]['steps']:,}", f"{minutes:.1f}", returns])
    print_table(["Task", "Algorithm", "Steps", "Minutes", "Returns"], rows)


if __name__ == "__main__":
    main()
