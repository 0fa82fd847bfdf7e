#!/usr/bin/env bash
# check.sh [PART...] checks and times pullback on this machine's GPU, and writes report.md in $OUT, or else in
# results/ beside itself. Each part can run alone; the report holds the latest result of each.
#
# tests, kernels and the sanitizers need the driver and cuBLAS. memcheck and racecheck need compute-sanitizer,
# and ppo-wide a python3 that has JAX. TEST_FILTER, SANITIZER_FILTER and BENCH_FLAGS narrow what is run,
# and LOWEST_RETURN is what ppo-wide must learn.
set -uo pipefail
all_parts=(tests memcheck racecheck kernels ppo-wide)
here=$(dirname "$(readlink -f "$0")")
out=${OUT:-$here/results}
export PATH=$PATH:/usr/local/cuda/bin
# cuBLAS may have come with the toolkit, or with Python's wheels.
wheels=$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))' 2>/dev/null)/nvidia
for folder in "$here/lib" /usr/local/cuda/lib64 "$wheels"/{cu13,cublas}/lib; do
  export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder
done
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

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
  "${@:2}" "$here/bin/tests" --gtest_brief=1 --gtest_filter="$1" 2>&1 | tee "$scratch/tests.log" &&
    grep -Eq 'PASSED +\] [1-9]' "$scratch/tests.log"
}

sanitize() {
  PULLBACK_CUDA_CACHE=off PULLBACK_CUDA_GEMM=own run_tests "${SANITIZER_FILTER:-*Kernel*:Graphs.*:Training.Ppo*}" \
    compute-sanitizer --tool="$1" --error-exitcode=1
}

json_number() { sed -En "s/.*\"$1\": ?([0-9.e+-]+).*/\1/p"; }
median() { printf '%s\n' "$@" | sort -g | sed -n "$((($# + 1) / 2))p"; }

# train GEMM FLAGS... prints the seconds that it took.
train() {
  rm -rf "$scratch/run"
  PULLBACK_CUDA_GEMM=$1 "$here/bin/pullback" train ppo Pendulum-v1 --config "$here/ppo-wide.toml" --device cuda \
    --out "$scratch/run" --json "${@:2}" | json_number train_seconds
}

# The run without its first iteration, which loads libraries and compiles. A run that did not learn has no time.
time_pullback() {
  local first whole score
  first=$(train "$1" --steps 1) && whole=$(train "$1") &&
    score=$("$here/bin/pullback" eval "$scratch/run" --json | json_number mean_return) || return
  echo "$1: first iteration $first s, whole run $whole s, mean return $score" >&3
  awk "BEGIN { if ($score < ${LOWEST_RETURN:--500}) exit 1; print $whole - $first }"
}

time_jax() {
  local sizes
  mapfile -t sizes < <(sed -En '/^(steps|envs|rollout|epochs|batch) = /{s/_//g; s/(.*) = /--\1=/p}' "$here/ppo-wide.toml")
  local result
  result=$(JAX_PLATFORMS=cuda JAX_DEFAULT_MATMUL_PRECISION=float32 JAX_COMPILATION_CACHE_DIR=$scratch/jax \
    python3 "$here/peers/jax_rl.py" --repeats=3 "${sizes[@]}") || return
  echo "$result" >&3
  json_number wall_s <<<"$result"
}

ppo_wide() {
  local cublas=() own=() jax=()
  for _ in 1 2 3 4 5; do
    cublas+=("$(time_pullback cublas)") && own+=("$(time_pullback own)") && jax+=("$(time_jax)") || return
  done 3>&1
  awk -v cublas="$(median "${cublas[@]}")" -v own="$(median "${own[@]}")" -v jax="$(median "${jax[@]}")" 'BEGIN {
    print "Medians of five alternating runs, with TF32 off and start-up left out on both sides:"
    printf "JAX %.3f s; with cuBLAS %.3f s, a ratio of %.2f; with our own GEMM %.3f s, a ratio of %.2f. The target is 2.\n",
      jax, cublas, jax / cublas, own, jax / own
    exit !(cublas > 0 && jax >= 2 * cublas)
  }'
}

# Gemm's rows hold both GEMMs. The rows above the kernels use the one that the library does, so they run again.
time_kernels() {
  local flags
  read -ra flags <<<"${BENCH_FLAGS:-}"
  PULLBACK_CUDA_GEMM=cublas "$here/bin/benchmarks" --benchmark_filter=^cuda/ "${flags[@]}" --benchmark_out="$out/kernels.json" &&
    PULLBACK_CUDA_GEMM=own "$here/bin/benchmarks" '--benchmark_filter=^cuda/(Update|Iteration|MetaGradient)' "${flags[@]}"
}

run_part() {
  case $1 in
    tests) with_each_gemm run_tests "${TEST_FILTER:-*}" ;;
    memcheck | racecheck) sanitize "$1" ;;
    kernels) time_kernels ;;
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

write_report() {
  local part
  printf '# GPU check\n\n%s\n\n' "${gpu%, GEMM *}"
  for part in "${all_parts[@]}"; do
    [[ -f $out/$part.log ]] || continue
    printf '## %s: %s\n\n~~~\n%s\n~~~\n\n' "$part" "$(tail -n 1 "$out/$part.log")" "$(sed '$d' "$out/$part.log")"
  done
} >"$out/report.md"

# Logs grow as each part runs, and the report follows each, so a run that is cut off keeps what it had.
mkdir -p "$out"
status=0
for part in "$@"; do
  verdict=passed
  SECONDS=0
  run_part "$part" >"$out/$part.log" 2>&1 || verdict=FAILED status=1
  echo "$verdict in $SECONDS s" >>"$out/$part.log"
  write_report
  echo "$part: $verdict"
done
echo "wrote $out/report.md"
exit "$status"
