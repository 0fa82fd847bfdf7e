"""Times two threads against one, in alternating runs, and checks that they end with the same bits.

The last column is the machine's own limit: how much more work it does when two separate runs go at once.
"""

import argparse
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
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
    "`ddpg-large`": workload("ddpg", "ddpg-large", "--steps=2000"),
    "`ppo-large`": workload("ppo", "ppo-large"),
}


def train(program: Path, arguments: tuple[object, ...], threads: int) -> tuple[float, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        seconds = run(program, "train", *arguments, "--threads", threads, "--out", folder).seconds
        return seconds, Path(folder, "checkpoint.safetensors").read_bytes()


def compare(program: Path, rounds: int, arguments: tuple[object, ...]) -> list[str]:
    on = partial(train, program, arguments)
    with ThreadPoolExecutor(2) as pool:
        turns = [(on(1), on(2), max(pool.map(on, (1, 1)))) for _ in range(rounds)]
    if len({checkpoint for turn in turns for _, checkpoint in turn}) > 1:
        raise SystemExit(f"the runs of {arguments} did not all end with the same bits")
    one, two, both = (statistics.median(seconds for seconds, _ in runs) for runs in zip(*turns, strict=True))
    return [f"{one:.2f} s", f"{two:.2f} s", f"{one / two:.2f}", f"{2 * one / both:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    add_program_flag(parser)
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    rows = [[name, *compare(args.program, args.rounds, arguments)] for name, arguments in RUNS.items()]
    print_table(["Run", "One thread", "Two", "Ratio", "Two separate runs"], rows)


if __name__ == "__main__":
    main()
