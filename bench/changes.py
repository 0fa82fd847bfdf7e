"""Compares two results of pullback_bench, row by row. Save each with --benchmark_out=FILE.

With --benchmark_repetitions=5 on both sides it takes medians, and marks changes that are within the noise.
"""

import argparse
import statistics
from pathlib import Path

from timings import Timings, print_table

CONDITIONS = ("host_name", "cpu_kernels", "cuda", "OpenBLAS")


def duration(seconds: float) -> str:
    scale, unit = next(
        (s, u) for s, u in ((1e9, "ns"), (1e6, "us"), (1e3, "ms"), (1, "s")) if seconds * s < 999.5 or s == 1
    )
    return f"{seconds * scale:.3g} {unit}"


def cell(timings: Timings, name: str) -> str:
    if name in timings.failed:
        return "FAILED"
    return duration(timings.median(name, "seconds")) if name in timings.repeats else "absent"


def overlap(old: list[float], new: list[float]) -> bool:
    return min(old) <= max(new) and min(new) <= max(old)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench compare", description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    args = parser.parse_args()
    old, new = Timings.load(args.old), Timings.load(args.new)

    rows, speeds = [], []
    for name in dict.fromkeys([*old.repeats, *new.repeats, *sorted(old.failed | new.failed)]):
        before, after, change = old.values(name, "seconds"), new.values(name, "seconds"), ""
        if before and after:
            speed = statistics.median(before) / statistics.median(after)
            change = f"{speed:.2f}" + (" (within noise)" if overlap(before, after) else "")
            # A peak describes the machine. Its row's time means nothing, since its size adapts.
            if "Peak/" in name:
                continue
            speeds.append(speed)
        rows.append([name, cell(old, name), cell(new, name), change])
    print_table(["Row", "Old", "New", "Speed-up"], rows)

    for key in CONDITIONS:
        if old.context.get(key) != new.context.get(key):
            print(f"\nThe runs differ in {key}: {old.context.get(key)}, then {new.context.get(key)}.")
    if speeds:
        print(f"\nGeometric mean over {len(speeds)} rows: {statistics.geometric_mean(speeds):.2f}")
    if new.failed:
        raise SystemExit(f"{args.new} has rows that failed their checks")
    if not speeds:
        raise SystemExit("the two results have no row in common")


if __name__ == "__main__":
    main()
