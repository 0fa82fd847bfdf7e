#!/usr/bin/env bash
# install_test.sh PYTHON wheel|sdist|git installs the package in new environments outside the checkout, and
# trains with it there. The git URL sees only what is committed.
set -euo pipefail
python=$1 source=$2
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH
bin="$scratch/new environment/bin"

train() {
  rm -rf run
  "$bin/python" - <<'PYTHON'
from importlib import metadata, resources
import pullback as pb

assert {each.name for each in metadata.distributions()} - {"pip", "setuptools"} == {"cloudpickle", "numpy", "pullback"}
assert pb.__version__ == metadata.version("pullback")
assert all(resources.files(pb).joinpath(name).is_file() for name in ("py.typed", "_core.pyi"))
# A random policy scores about -1200.
assert pb.train("ppo", "Pendulum-v1", out="run").evaluate()["mean_return"] > -250
PYTHON
  "$bin/pullback" eval run
}

# use_wheel WHEEL PYTHON NUMPY, with no compiler within reach
use_wheel() {
  local listed
  micromamba create -q -y -p "$scratch/$2" -c conda-forge "$2"
  "$scratch/$2/bin/python" -m venv --clear "new environment"
  PATH=$bin "$bin/pip" install --quiet --only-binary :all: "$1" "$3"
  train
  "$bin/pullback" train ppo BipedalWalker-v3 --steps 1 --out "walker $2"
  listed=$("$bin/pullback" list)
  ! command -v nvcc >/dev/null || [[ $listed != *nvcc* ]]
}

case $source in
  wheel)
    command -v micromamba >/dev/null || exit 77
    wheel=$("$root/dev" wheel | tail -n 1)
    [[ $wheel == *-cp312-abi3-manylinux_* ]]
    (($(wc -c <"$wheel") <= 15000000))
    use_wheel "$wheel" python=3.12 'numpy==1.26.*'
    use_wheel "$wheel" 'python-gil>=3.14' numpy
    exit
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
"$python" -m venv "new environment"
"$bin/python" -m pip install --quiet "${packages[@]}"
train
