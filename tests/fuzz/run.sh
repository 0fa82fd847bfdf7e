#!/bin/sh
# Usage: tests/fuzz/run.sh NAME SECONDS [libFuzzer's flags]
# Builds NAME_fuzzer.cpp with ASan and UBSan, and runs it. Its corpus, and any input that fails, stay in
# build/fuzz/NAME.
set -eu
name=$1 seconds=$2
shift 2
here=$(cd "$(dirname "$0")" && pwd)
build=$here/../../build/fuzz

if ! clang=$(command -v clang++-16 || command -v clang++); then
  echo "Fuzzing needs Clang and libFuzzer (Debian's clang-16 and libclang-rt-16-dev)." >&2
  exit 77
fi
case $(uname -m) in aarch64) kernels=neon ;; *) kernels=baseline ;; esac
cmake -S "$here/../.." -B "$build" -G Ninja --log-level=WARNING -DPULLBACK_FUZZ=ON -DPULLBACK_CUDA=OFF \
  -DPULLBACK_CPU_KERNELS="$kernels" -DCMAKE_UNITY_BUILD=ON -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_COMPILER="$clang" \
  -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache || true)" \
  -DCMAKE_CXX_FLAGS_DEBUG="-O1 -g1 -D_GLIBCXX_ASSERTIONS -fsanitize=address,undefined -fno-sanitize-recover=all"
cmake --build "$build" --target "pullback_${name}_fuzzer"

mkdir -p "$build/$name/corpus"
cd "$build/$name"
if [ -d "$here/${name}_seeds" ]; then cp "$here/${name}_seeds"/* corpus; fi
if [ -f "$here/$name.dict" ]; then set -- -dict="$here/$name.dict" "$@"; fi
# In memory where that is possible, because the library syncs every file that it writes.
TMPDIR=$(mktemp -d -p /dev/shm 2>/dev/null || mktemp -d)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT
"../bin/pullback_${name}_fuzzer" -max_total_time="$seconds" -timeout=20 -malloc_limit_mb=1000 \
  -entropic_scale_per_exec_time=1 -print_funcs=0 -print_final_stats=1 "$@" corpus
