"""Times two threads against one, in alternating runs, and checks that they end with the same bits."""

import argparse
import statistics
import tempfile
from pathlib import Path

from program import BENCH, add_program_flag, run
from timings import print_table


def workload(algorithm: str, name: str, *flags: str) -> tuple[object, ...]:
    return algorithm, "Pendulum-v1", "--config", BENCH / f"workloads/{name}.toml", *flags


RUNS = {
    "`maml Navigation2D`": ("maml", "Navigation2D", "--steps=8e6"),
    "`ppo BipedalWalker-v3`": ("ppo", "BipedalWalker-v3", "--steps=160_000"),
    "`ppo`": workload("ppo", "ppo"),
    "`ddpg-small`": workload("ddpg", "ddpg-small"),
    "`td3`": workload("td3", "td3"),
    "`ddpg-large`": workload("ddpg", "ddpg-large", "--steps=400"),
}


def compare(program: Path, rounds: int, arguments: tuple[object, ...]) -> list[str]:
    seconds: dict[int, list[float]] = {1: [], 2: []}
    checkpoints = set()
    for _ in range(rounds):
        for threads, times in seconds.items():
            with tempfile.TemporaryDirectory() as folder:
                times.append(run(program, "train", *arguments, "--threads", threads, "--out", folder).seconds)
                checkpoints.add(Path(folder, "checkpoint.safetensors").read_bytes())
    if len(checkpoints) > 1:
        raise SystemExit(f"the runs of {arguments} did not all end with the same bits")
    one, two = map(statistics.median, seconds.values())
    return [f"{one:.2f} s", f"{two:.2f} s", f"{one / two:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    add_program_flag(parser)
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    rows = [[name, *compare(args.program, args.rounds, arguments)] for name, arguments in RUNS.items()]
    print_table(["Run", "One thread", "Two", "Ratio"], rows)


if __name__ == "__main__":
    main()
