"""Makes the point mass's table in docs/spdl.md: SPDL in both modes, beside its two baselines."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from program import add_program_flag, run

ENVIRONMENTS = ("PointMass3D", "PointMass2D")
TEACHERS = ("curriculum=self_paced", "curriculum=target", "curriculum=random", "teacher_reference=true")


def score(program: Path, environment: str, teacher: str, seed: int) -> tuple[float, float]:
    """The discounted return on the target, and the CPU seconds that training took."""
    with tempfile.TemporaryDirectory() as folder:
        flags = "--set", teacher, "--seed", seed, "--threads", 1, "--out", folder
        trained = run(program, "train", "spdl", environment, *flags)
        result: float = run(program, "eval", folder, "--json")["discounted_return"]
    print(
        f"{environment} {teacher}, seed {seed}: {result:.2f} in {trained.cpu_seconds:.1f} s", file=sys.stderr
    )
    return result, trained.cpu_seconds


def summary(runs: list[tuple[float, float]]) -> str:
    returns, seconds = zip(*runs, strict=True)
    error = statistics.stdev(returns) / len(returns) ** 0.5
    spread = f"{min(returns):.2f} to {max(returns):.2f}"
    return f"{statistics.mean(returns):.2f} ± {error:.2f} ({spread}), {statistics.median(seconds):.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=501)
    parser.add_argument("--seeds", type=int, default=20)
    add_program_flag(parser)
    args = parser.parse_args()
    if args.seeds < 2:
        parser.error("a standard error needs at least 2 seeds")
    seeds = range(args.first_seed, args.first_seed + args.seeds)

    print(f"| Teacher | {' | '.join(ENVIRONMENTS)} |\n|---|---|---|")
    for teacher in TEACHERS:
        cells = [
            summary([score(args.program, name, teacher, seed) for seed in seeds]) for name in ENVIRONMENTS
        ]
        print(f"| `{teacher}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
