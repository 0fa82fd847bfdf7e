#!/usr/bin/env bash
# check.sh [PART...] checks and times pullback on this machine's GPU, and writes report.md in $OUT, or else in
# results/ beside itself. Each part can run alone, and is stopped after PART_SECONDS (450); the report holds the
# latest result of each.
#
# All but threads need the driver and cuBLAS. memcheck and racecheck need compute-sanitizer, and JAX's row a python3
# that has it. ESSENTIAL_FILTER, TEST_FILTER, SANITIZER_FILTER and BENCH_FLAGS narrow what is run, TRAIN_FLAGS goes to
# the runs of agents and threads, and LOWEST_RETURN is what ppo-wide must learn.
set -uo pipefail
all_parts=(ppo-wide tests plain-tests memcheck racecheck kernels agents threads)
here=$(dirname "$(readlink -f "$0")")
out=${OUT:-$here/results}
export PATH=$PATH:/usr/local/cuda/bin

# Only our own programs get this path: JAX brings other versions of the same libraries. cuBLAS may have come with the
# toolkit, or with Python's wheels.
wheels=$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))' 2>/dev/null)/nvidia
libraries=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$here/lib:/usr/local/cuda/lib64:$wheels/cu13/lib:$wheels/cublas/lib
ours() { LD_LIBRARY_PATH=$libraries "$@"; }

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
read -ra train_flags <<<"${TRAIN_FLAGS:-}"

# run_tests FILTER [WRAPPER...] fails if the filter matches nothing.
run_tests() {
  ours "${@:2}" "$here/bin/tests" --gtest_brief=1 --gtest_filter="$1" 2>&1 | tee "$scratch/tests.log" &&
    grep -Eq 'PASSED +\] [1-9]' "$scratch/tests.log"
}

plain_tests() {
  local gemm status=0
  for gemm in cublas own; do
    echo "PULLBACK_CUDA_FUSION=off PULLBACK_CUDA_GEMM=$gemm"
    PULLBACK_CUDA_FUSION=off PULLBACK_CUDA_GEMM=$gemm run_tests "${TEST_FILTER:--Fused.*:AtLength.*:*Tall*}" || status=1
  done
  return "$status"
}

sanitize() {
  local filter='AtFullSize.*:Fused.*:Graphs.*:Training.Ppo*:*Kernel*'
  # A block's threads may see its failure a task late, which does no harm.
  [[ $1 != racecheck ]] || filter+='-Fused.*Fails*'
  PULLBACK_CUDA_CACHE=off PULLBACK_CUDA_GEMM=own run_tests "${SANITIZER_FILTER:-$filter}" \
    compute-sanitizer --tool="$1" --error-exitcode=1
}

json_number() { sed -En "s/.*\"$1\": ?([0-9.e+-]+).*/\1/p"; }
median() { printf '%s\n' "$@" | sort -g | sed -n "$((($# + 1) / 2))p"; }

# train FLAGS... prints the run's steps and seconds. A fused kernel that fell back fails it.
train() {
  local summary
  rm -rf "$scratch/run"
  summary=$(ours "$here/bin/pullback" train "$@" --out "$scratch/run" --json 2>"$scratch/train.log") || { cat "$scratch/train.log" >&2 && return 1; }
  ! grep 'uses plain kernels' "$scratch/train.log" >&2 && echo "$(json_number steps <<<"$summary") $(json_number train_seconds <<<"$summary")"
}

# Prints the steps a second, without the first iteration, which loads libraries and compiles. If that is nearly all of
# the time, the difference would be noise, so it stays in.
rate_of() {
  local first whole
  first=$(train "$@" --steps 1) && whole=$(train "$@") && awk '{ print ($4 > 1.25 * $2 ? ($3 - $1) / ($4 - $2) : $3 / $4) }' <<<"$first $whole"
}

# A run that did not learn has no rate.
ppo_wide_rate() {
  local rate score
  rate=$(rate_of ppo Pendulum-v1 --config "$here/workloads/ppo-wide.toml" --device cuda) &&
    score=$(ours "$here/bin/pullback" eval "$scratch/run" --json | json_number mean_return) || return
  echo "pullback: $rate steps a second, mean return $score" >&2
  awk "BEGIN { exit $score < ${LOWEST_RETURN:--500} }" && echo "$rate"
}

jax_rate() {
  local sizes result
  mapfile -t sizes < <(sed -En '/^(steps|envs|rollout|epochs|batch) = /{s/_//g; s/(.*) = /--\1=/p}' "$here/workloads/ppo-wide.toml")
  result=$(JAX_PLATFORMS=cuda JAX_DEFAULT_MATMUL_PRECISION=float32 JAX_COMPILATION_CACHE_DIR=$scratch/jax \
    timeout 100 python3 "$here/peers/jax_rl.py" --repeats=1 "${sizes[@]}") || return
  echo "JAX: $result" >&2
  awk "BEGIN { print ${sizes[0]#*=} / $(json_number wall_s <<<"$result") }"
}

ppo_wide() {
  local own=() jax=() rate has_jax=true status=0
  run_tests "${ESSENTIAL_FILTER:-AtFullSize.*:Fused.*:Training.Ppo*}" || status=1
  for _ in 1 2 3 4 5; do
    own+=("$(ppo_wide_rate)") || return
    if $has_jax && rate=$(jax_rate); then jax+=("$rate"); else has_jax=false; fi
  done
  echo "Steps a second, as medians of alternating runs, with TF32 off and start-up left out on both sides:"
  echo "pullback $(median "${own[@]}"). The target on an H100 is 1e8."
  ((${#jax[@]} > 0)) || { echo "JAX did not run." && return "$status"; }
  awk -v own="$(median "${own[@]}")" -v jax="$(median "${jax[@]}")" 'BEGIN {
    printf "JAX %g, a ratio of %.2f. The target is 3.\n", jax, own / jax
    exit own < 3 * jax
  }' && return "$status"
}

time_kernels() {
  local flags
  read -ra flags <<<"${BENCH_FLAGS:---benchmark_min_time=0.1}"
  ours "$here/bin/benchmarks" --benchmark_filter=^cuda/ "${flags[@]}" --benchmark_out="$out/kernels.json"
}

# row NAME FLAGS...
row() {
  local result
  result=$(train "${@:2}" "${train_flags[@]}") || { echo "$1: FAILED" && return 1; }
  awk -v name="$1" '{ printf "%s: %d steps in %.3f s\n", name, $1, $2 }' <<<"$result"
}

time_agents() {
  local device name status=0
  for device in cuda cpu; do
    for name in ddpg-small td3 ddpg-large; do
      row "$name on $device" "${name%-*}" Pendulum-v1 --config "$here/workloads/$name.toml" --device $device || status=1
    done
    row "maml on $device" maml Navigation2D --set steps=2e6 --device $device || status=1
  done
  return "$status"
}

time_threads() {
  local threads name status=0
  for threads in 16 8 4 2 1; do
    ((threads <= $(nproc))) || continue
    for name in ppo-large ddpg-large ppo-tanh td3; do
      row "$name on $threads threads" "${name%-*}" Pendulum-v1 --config "$here/workloads/$name.toml" --threads $threads || status=1
    done
    row "maml on $threads threads" maml Navigation2D --set steps=8e6 --threads $threads || status=1
  done
  return "$status"
}

# Each part is a call of this script to itself, which timeout can stop with all that it started.
if [[ ${1:-} == --part ]]; then
  case $2 in
    ppo-wide) ppo_wide ;;
    tests) run_tests "${TEST_FILTER:-*}" ;;
    plain-tests) plain_tests ;;
    memcheck | racecheck) sanitize "$2" ;;
    kernels) time_kernels ;;
    agents) time_agents ;;
    threads) time_threads ;;
  esac
  exit
fi

(($# > 0)) || set -- "${all_parts[@]}"
for part in "$@"; do
  [[ " ${all_parts[*]} " == *" $part "* ]] && continue
  echo "unknown part '$part'; the parts are ${all_parts[*]}" >&2
  exit 2
done
gpu=$(ours "$here/bin/pullback" list | sed -En 's/^  \(?(no )?cuda\)? +/\1/p')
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
  SECONDS=0
  timeout --kill-after=10 "${PART_SECONDS:-450}" "$here/check.sh" --part "$part" >"$out/$part.log" 2>&1
  case $? in
    0) verdict=passed ;;
    124 | 137) verdict="STOPPED at its time limit" status=1 ;;
    *) verdict=FAILED status=1 ;;
  esac
  printf '\n%s in %d s\n' "$verdict" "$SECONDS" >>"$out/$part.log"
  write_report
  echo "$part: $verdict"
done
echo "wrote $out/report.md"
exit "$status"
