#!/usr/bin/env bash
# pack.sh FOLDER PULLBACK TESTS BENCHMARKS gathers all that check.sh needs, for a machine with no network.
set -euo pipefail
bench=$(dirname "$(readlink -f "$0")")/..
folder=$1

mkdir -p "$folder"/{bin,lib,peers,workloads}
install -s "$2" "$folder/bin/pullback"
install -s "$3" "$folder/bin/tests"
install -s "$4" "$folder/bin/benchmarks"
ldd "$2" "$4" | awk '/libbenchmark|libbox2d/ { print $3 }' | sort -u | xargs -r cp -t "$folder/lib"
cp "$bench"/peers/*.py "$folder/peers"
cp "$bench"/workloads/*.toml "$folder/workloads"
cp "$bench/gpu/check.sh" "$folder"
