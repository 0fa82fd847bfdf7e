#!/usr/bin/env bash
# Packs the GPU check with the emulated programs, and runs it on small sizes.
root=$1
# shellcheck source=tests/cuda/shell_test.sh
source "$(dirname "$0")/shell_test.sh"
"$root/bench/gpu/pack.sh" "packed check" "${@:2}"

# Stand-ins for what only a GPU machine has. The sanitizer runs its program, and may then claim an error.
mkdir tools
cat >tools/compute-sanitizer <<'END'
#!/usr/bin/env bash
while [[ $1 == --* ]]; do shift; done
"$@" && exit "${SANITIZER_STATUS:-0}"
END
cat >tools/python3 <<'END'
#!/usr/bin/env bash
[[ -f $1 && $JAX_PLATFORMS == cuda && $* == *--envs=4* && ${LD_LIBRARY_PATH:-} != *packed* && -n $JAX_SECONDS ]] && echo "{\"wall_s\": $JAX_SECONDS}"
END
chmod +x tools/*
export PATH=$PWD/tools:$PATH OUT=$PWD/results JAX_SECONDS=1e6 LOWEST_RETURN=-2000
export TRAIN_FLAGS='--steps=24 --set=hidden=4' ESSENTIAL_FILTER='Transfers.*'
export TEST_FILTER='Transfers.*' SANITIZER_FILTER='Transfers.*' BENCH_FLAGS='--benchmark_filter=cuda/Gemm/4x8x8/NN/ --gemm=4x8x8 --benchmark_min_time=0.001'
sed -Ei 's/^steps = .*/steps = 160/; s/^envs = .*/envs = 4/; s/^rollout = .*/rollout = 4/' "packed check/workloads/ppo-wide.toml"
sed -Ei 's/^(rollout|batch|warmup) = .*/\1 = 8/; s/^envs = .*/envs = 2/' "packed check"/workloads/{*-large,ddpg-small,td3,ppo-tanh}.toml
check="packed check/check.sh"

expect 0 'report.md' "$check"
for part in ppo-wide tests plain-tests memcheck racecheck kernels agents threads; do expect 0 . grep "^## $part: passed" results/report.md; done
for gemm in pullback cuBLAS; do expect 0 '%peak' grep "cuda/Gemm/4x8x8/NN/$gemm" results/report.md; done
expect 0 cuBLAS cat results/kernels.json

# Each way of going wrong is reported as such, and a part that runs alone keeps the others' results.
expect 1 'memcheck: FAILED' env SANITIZER_STATUS=1 "$check" memcheck
expect 0 . grep '^## tests: passed' results/report.md
expect 1 'ppo-wide: FAILED' env JAX_SECONDS=1e-6 "$check" ppo-wide
expect 1 'ppo-wide: FAILED' env LOWEST_RETURN=-100 "$check" ppo-wide
expect 0 'ppo-wide: passed' env JAX_SECONDS= "$check" ppo-wide
expect 0 . grep 'JAX did not run' results/report.md
expect 1 'tests: STOPPED' env PART_SECONDS=0.2 TEST_FILTER='*' "$check" tests
expect 1 'tests: FAILED' env TEST_FILTER=NoSuchTest "$check" tests
expect 1 'no NVIDIA driver' env PULLBACK_EMULATE=no_driver "$check" tests
expect 2 'unknown part' "$check" everything
