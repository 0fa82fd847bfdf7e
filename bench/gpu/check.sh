#!/usr/bin/env bash
# check.sh [PART...] checks and times pullback on this machine's GPU, and writes report.md in $OUT, or else in
# results/ beside itself. Each part can run alone; the report holds the latest result of each.
#
# tests, kernels and the sanitizers need the driver and cuBLAS. memcheck and racecheck need compute-sanitizer,
# and ppo-wide a python3 that has JAX. TEST_FILTER, SANITIZER_FILTER and BENCH_FLAGS narrow what is run.
set -uo pipefail
all_parts=(tests memcheck racecheck kernels ppo-wide)
here=$(dirname "$(readlink -f "$0")")
out=${OUT:-$here/results}
export LD_LIBRARY_PATH=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} PATH=$PATH:/usr/local/cuda/bin

with_each_gemm() {
  local gemm status=0
  for gemm in cublas own; do
    echo "PULLBACK_CUDA_GEMM=$gemm"
    PULLBACK_CUDA_GEMM=$gemm "$@" || status=1
  done
  return "$status"
}

# run_tests FILTER [WRAPPER...] fails if the filter matches nothing.
run_tests() {
  local output status=0
  output=$("${@:2}" "$here/bin/tests" --gtest_brief=1 --gtest_filter="$1" 2>&1) || status=1
  echo "$output"
  grep -Eq 'PASSED +\] [1-9]' <<<"$output" && return "$status"
}

sanitize() {
  PULLBACK_CUDA_CACHE=off PULLBACK_CUDA_GEMM=own run_tests "${SANITIZER_FILTER:-*Kernel*:Training.Ppo*}" \
    compute-sanitizer --tool="$1" --error-exitcode=1
}

json_number() { sed -En "s/.*\"$1\": ?([0-9.e+-]+).*/\1/p"; }
median() { printf '%s\n' "$@" | sort -g | sed -n "$((($# + 1) / 2))p"; }

time_pullback() {
  local folder
  folder=$(mktemp -d)
  PULLBACK_CUDA_GEMM=$1 "$here/bin/pullback" train ppo Pendulum-v1 --config "$here/ppo-wide.toml" --device cuda \
    --out "$folder" --json | json_number train_seconds
  local status=$?
  rm -rf "$folder"
  return "$status"
}

time_jax() {
  local sizes
  mapfile -t sizes < <(sed -En '/^(steps|envs|rollout|epochs|batch) = /{s/_//g; s/(.*) = /--\1=/p}' "$here/ppo-wide.toml")
  JAX_PLATFORMS=cuda JAX_DEFAULT_MATMUL_PRECISION=float32 python3 "$here/peers/jax_rl.py" --repeats=3 "${sizes[@]}" |
    tee /dev/fd/3 | json_number wall_s
}

ppo_wide() {
  local cublas=() own=() jax=()
  for _ in 1 2 3 4 5; do
    cublas+=("$(time_pullback cublas)") && own+=("$(time_pullback own)") && jax+=("$(time_jax)") || return
  done 3>&1
  awk -v cublas="$(median "${cublas[@]}")" -v own="$(median "${own[@]}")" -v jax="$(median "${jax[@]}")" 'BEGIN {
    print "Medians of five alternating runs, with TF32 off on both sides, and without the time that JAX takes to compile:"
    printf "JAX %.3f s; with cuBLAS %.3f s, a ratio of %.2f; with our own GEMM %.3f s, a ratio of %.2f. The target is 2.\n",
      jax, cublas, jax / cublas, own, jax / own
    exit !(jax >= 2 * cublas || jax >= 2 * own)
  }'
}

run_part() {
  local flags
  read -ra flags <<<"${BENCH_FLAGS:---benchmark_filter=cuda/}"
  case $1 in
    tests) with_each_gemm run_tests "${TEST_FILTER:-*}" ;;
    memcheck | racecheck) sanitize "$1" ;;
    kernels) with_each_gemm "$here/bin/benchmarks" "${flags[@]}" ;;
    ppo-wide) ppo_wide ;;
  esac
}

(($# > 0)) || set -- "${all_parts[@]}"
for part in "$@"; do
  [[ " ${all_parts[*]} " == *" $part "* ]] && continue
  echo "unknown part '$part'; the parts are ${all_parts[*]}" >&2
  exit 2
done
gpu=$("$here/bin/pullback" list | sed -En 's/^  \(?(no )?cuda\)? +/\1/p')
if [[ -z $gpu || $gpu == "no "* ]]; then
  echo "there is no GPU to check: ${gpu#no }" >&2
  exit 1
fi

mkdir -p "$out"
status=0
for part in "$@"; do
  verdict=passed
  SECONDS=0
  output=$(run_part "$part" 2>&1) || verdict=FAILED status=1
  printf '## %s: %s in %s s\n\n~~~\n%s\n~~~\n\n' "$part" "$verdict" "$SECONDS" "$output" >"$out/$part.md"
  echo "$part: $verdict"
done
{
  printf '# GPU check\n\n%s\n\n' "${gpu%, GEMM *}"
  for part in "${all_parts[@]}"; do cat "$out/$part.md" 2>/dev/null || printf '## %s: not run\n\n' "$part"; done
} >"$out/report.md"
echo "wrote $out/report.md"
exit "$status"
