#!/usr/bin/env bash
# examples_test.sh PYTHON tests the examples in a new environment that has their simulators. It leaves out
# Stable-Baselines3, which would bring gigabytes of PyTorch.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$1" -m venv venv
venv/bin/python -m pip install --quiet 'gymnasium[mujoco]' matplotlib metaworld mpi4py optuna pytest
venv/bin/python -m pytest -q -rs -o cache_dir="$scratch" "$here/test_examples.py"
