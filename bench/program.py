"""Runs the pullback program, and measures the whole process."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Finished:
    output: str
    errors: str
    seconds: float
    cpu_seconds: float

    def __getitem__(self, key: str) -> Any:
        """A field of the JSON object that it printed."""
        return json.loads(self.output)[key]


def add_program_flag(parser: argparse.ArgumentParser) -> None:
    default = BENCH.parent / "build/release/bin/pullback"
    parser.add_argument("--program", type=Path, default=default, help="the pullback to measure")


def run(*command: object) -> Finished:
    """Ends this script, with the command's own message, if it fails."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        try:
            process = subprocess.Popen(words, stdout=output, stderr=errors)
        except OSError as error:
            raise SystemExit(f"cannot run {words[0]}: {error.strerror}") from None
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise SystemExit(f"{' '.join(words)} failed:\n{errors.read()}")
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Finished(output.read(), errors.read(), seconds, cpu_seconds)
