#!/usr/bin/env bash
# The real program under mpirun. What does not depend on MPI itself is tested on threads, in training_test.cpp.
alone=$1 program=$2 emulated=$3 short_of_memory=$4
mpirun=$(dirname "$(readlink -f "$0")")/mpirun.sh
[[ $(mpirun --version) == *'Open MPI'* ]] || exit 77 # Others have other flags and messages.
# shellcheck source=tests/cuda/shell_test.sh
source "$(dirname "$0")/../cuda/shell_test.sh"
trap 'jobs -p | xargs -r kill; wait; rm -rf "$scratch"' EXIT

tiny=(--set hidden=8 --set log_every=50 --set lr=1e-3 --json)
maml=(train maml Navigation2D --set tasks=4 --set episodes=2 --set test_episodes=2 "${tiny[@]}")
ppo=(train ppo CartPole-v1 --set envs=5 --set rollout=16 --set epochs=2 "${tiny[@]}")

same_run() {
  local file
  for file in metrics.csv checkpoint.safetensors best.safetensors; do cmp "$1/$file" "$2/$file"; done
}

# Only pullback_mpi needs MPI.
expect 1 '^0$' grep -c libmpi <(ldd "$alone")

# Any number of ranks gives the bits of one process, and prints one summary.
expect 0 '"steps"' "$alone" "${maml[@]}" --steps 3000 --out maml
for ranks in 1 2 3; do
  "$mpirun" -n "$ranks" "$program" "${maml[@]}" --steps 3000 --out "maml on $ranks" >summary
  expect 0 '^1$' grep -c '"steps"' summary
  same_run maml "maml on $ranks"
done
expect 0 '"seeds"' "$alone" "${ppo[@]}" --steps 240 --seeds 2 --out seeds
expect 0 '"steps":480' "$mpirun" -n 3 "$program" "${ppo[@]}" --steps 240 --seeds 2 --out 'seeds on 3'
for seed in seed-0 seed-1; do same_run "seeds/$seed" "seeds on 3/$seed"; done

# start ARGUMENTS... starts two ranks, and returns once they have added to the run's metrics.
start() {
  local before
  before=$(logged)
  # shellcheck disable=SC2016
  "$mpirun" -n 2 sh -c 'echo $$ >"pid$OMPI_COMM_WORLD_RANK" && exec "$@"' sh "$program" "$@" >output 2>&1 &
  job=$!
  while (($(logged) < before + 3)); do
    kill -0 "$job" || { cat output && exit 1; }
    sleep 0.02
  done
}
logged() { if [[ -f run/metrics.csv ]]; then wc -l <run/metrics.csv; else echo 0; fi; }
ends_with() {
  local status=0
  wait "$job" || status=$?
  expect "$1" "$2" bash -c "cat output; exit $status"
}

# One run goes through a killed rank, an error on one rank and two kinds of stop, and is none the worse.
start "${maml[@]}" --steps 1e12 --set checkpoint_seconds=0.01 --out run
kill -KILL "$(<pid1)"
ends_with 137 'rank 1 .* signal 9'

start train --resume run
mv run moved
ends_with 1 'cannot write .*/run/.*No such file'
mv moved run

start train --resume run
kill -TERM "$(<pid1)"
ends_with 130 'Saved at step'

start train --resume run
kill -USR1 "$job"
ends_with 130 'Saved at step'

total=$(($(sed -En 's/^Saved at step ([0-9]+).*/\1/p' output) + 2000))
expect 0 '"steps"' "$alone" train --resume run --steps "$total" --json
expect 0 '"steps"' "$alone" "${maml[@]}" --steps "$total" --out unbroken
same_run run unbroken

expect 0 '^(a rank is out of memory[^.]*\. ){2}gathered' "$mpirun" -n 3 "$short_of_memory"

# differ PATTERN SETUP ARGUMENTS... has only rank 1 run the shell command SETUP first.
differ() {
  expect 2 "$1" "$mpirun" -n 1 "$program" "${@:3}" : -n 1 sh -c "$2"' && exec "$@"' sh "$program" "${@:3}"
  [[ ! -e refused ]]
}
mkdir elsewhere
echo 'gamma = 0.9' >settings.toml
echo 'gamma = 0.8' >elsewhere/settings.toml
differ "configuration: rank 0 has 'gamma = 0.9.*rank 1 has 'gamma = 0.8" 'cd elsewhere' \
  "${ppo[@]}" --config settings.toml --out refused
differ 'on rank 1: .*maml' 'cd elsewhere' "${maml[@]}" --init maml --out refused
# shellcheck disable=SC2016
differ "arguments: rank 0 has nothing, but rank 1 has '--seed=1'" 'set -- "$@" --seed=1' "${ppo[@]}" --out refused
if "$alone" list | grep -E '^  cpu ' | grep -v baseline >/dev/null && PULLBACK_CPU_KERNELS=baseline "$alone" list &>/dev/null; then
  differ "CPU kernels.*rank 1 has 'baseline" 'export PULLBACK_CPU_KERNELS=baseline' "${ppo[@]}" --out refused
fi

# The emulator's second GPU has another name, so the refusal shows who took it. With one GPU, the ranks share it.
on_gpu=("$emulated" train maml Bandit --set tasks=3 --set episodes=4 --steps 1 --device cuda "${tiny[@]}")
expect 2 "devices: rank 0 has 'Emulated GPU.*rank 1 has 'Second" env PULLBACK_EMULATE=two_devices "$mpirun" -n 2 "${on_gpu[@]}"
for ranks in 1 2; do expect 0 '"steps"' "$mpirun" -n "$ranks" "${on_gpu[@]}" --out "gpu on $ranks"; done
same_run 'gpu on 1' 'gpu on 2'
