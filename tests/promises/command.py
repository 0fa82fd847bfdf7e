"""Runs the pullback program."""

import json
import os
import subprocess


def run(*arguments, status=0):
    command = [os.environ["PULLBACK_PROGRAM"], *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == status, result.stderr
    return result


def answer(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def settings(text):
    """Turns "a=1 b=2" into flags."""
    return [f"--set={setting}" for setting in text.split()]
