#!/usr/bin/env bash
# install_test.sh PYTHON wheel|sdist|git installs the package in a new environment outside the checkout, and
# trains with it there. The git URL sees only what is committed.
set -euo pipefail
python=$1 source=$2
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH

"$python" -m venv "new environment"
bin="$scratch/new environment/bin"
case $source in
  wheel)
    "$bin/python" -m pip wheel --quiet --no-deps --wheel-dir dist "$root"
    packages=(dist/*.whl)
    ;;
  sdist)
    "$python" -m venv builder
    builder/bin/python -m pip install --quiet build
    builder/bin/python -m build --sdist --outdir dist "$root"
    packages=(dist/*.tar.gz)
    ;;
  git)
    git clone --quiet "$root" repository
    packages=("git+file://$scratch/repository")
    ;;
esac
"$bin/python" -m pip install --quiet "${packages[@]}"

"$bin/python" - <<'PYTHON'
from importlib import metadata, resources
import pullback as pb

assert {each.name for each in metadata.distributions()} - {"pip", "setuptools"} == {"numpy", "pullback"}
assert pb.__version__ == metadata.version("pullback")
assert all(resources.files(pb).joinpath(name).is_file() for name in ("py.typed", "_core.pyi"))
# A random policy scores about -1200.
assert pb.train("ppo", "Pendulum-v1", out="run").evaluate()["mean_return"] > -250
PYTHON
"$bin/pullback" eval run
