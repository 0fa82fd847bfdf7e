"""Reads the JSON results of pullback_bench."""

import argparse
import json
import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from program import run

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


@dataclass
class Timings:
    context: dict[str, Any]
    repeats: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # Of each row that passed
    failed: set[str] = field(default_factory=set)

    @classmethod
    def parse(cls, contents: str, source: object) -> "Timings":
        try:
            results = json.loads(contents)
            timings = cls(results["context"])
            for row in results["benchmarks"]:
                if row.get("error_occurred"):
                    timings.failed.add(row["run_name"])
                elif row["run_type"] == "iteration":
                    # A GPU's time is the wait for it, and a CPU's that of the thread.
                    clock = "real_time" if row["run_name"].startswith("cuda/") else "cpu_time"
                    row["seconds"] = row[clock] * SECONDS[row["time_unit"]]
                    timings.repeats.setdefault(row["run_name"], []).append(row)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise SystemExit(f"{source} is not what pullback_bench --benchmark_out=FILE writes") from None
        if not timings.repeats and not timings.failed:
            raise SystemExit(f"{source} has no rows; a file of aggregates alone will not do")
        return timings

    @classmethod
    def load(cls, file: Path) -> "Timings":
        try:
            return cls.parse(file.read_text(errors="replace"), file)
        except OSError as error:
            raise SystemExit(f"cannot read {file}: {error.strerror}") from None

    @classmethod
    def measure(cls, args: argparse.Namespace, *flags: str) -> "Timings":
        """Runs the pullback_bench that stands beside `args.program`."""
        program = args.program.with_name("pullback_bench")
        return cls.parse(run(program, "--benchmark_format=json", *flags).output, program)

    @property
    def kernel_sets(self) -> list[str]:
        """The one that the library chose comes first."""
        return str(self.context.get("cpu_kernels", "cpu")).split(", ")

    def values(self, name: str, key: str) -> list[float]:
        return [row[key] for row in self.repeats.get(name, []) if key in row]

    def median(self, name: str, key: str) -> float:
        return statistics.median(self.values(name, key))


def print_table(head: list[str], rows: list[list[str]]) -> None:
    """As Markdown, padded so that it reads well in a terminal too."""
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    for cells in (head, ["-" * width for width in widths], *rows):
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)), "|")
