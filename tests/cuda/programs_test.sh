#!/usr/bin/env bash
# How the program behaves with a GPU, without one, and without a driver.
real=$1 emulated=$2
# shellcheck source=tests/cuda/shell_test.sh
source "$(dirname "$0")/shell_test.sh"
brief=(train ppo Pendulum-v1 --steps 32 --set envs=2 --set rollout=8 --set hidden=8 --json)

# The real program needs none of NVIDIA's libraries to start. It is shown no GPU, whatever this machine has.
export CUDA_VISIBLE_DEVICES=
expect 1 '^0$' grep -Ec 'libcu(da|blas)' <(ldd "$real")
expect 0 '"steps":32' "$real" "${brief[@]}"
expect 0 '\(no cuda\) .*(driver|nvcc)' "$real" list
expect 2 'cannot use cuda: .*(driver|nvcc)' "$real" "${brief[@]}" --device cuda

for case in 'no_driver:no NVIDIA driver is installed' 'no_device:driver finds no GPU'; do
  expect 0 "\(no cuda\) .*${case#*:}" env PULLBACK_EMULATE="${case%:*}" "$emulated" list
  expect 2 "cannot use cuda: .*${case#*:}" env PULLBACK_EMULATE="${case%:*}" "$emulated" "${brief[@]}" --device cuda
done
expect 2 "The choices are auto, cublas, own" env PULLBACK_CUDA_GEMM=our "$emulated" "${brief[@]}" --device cuda

expect 0 '^  cuda .*cuBLAS' "$emulated" list
expect 0 '"steps":32' "$emulated" "${brief[@]}" --device cuda --out moved
expect 0 '"findings"' "$emulated" explain moved --device cuda --json
expect 0 '"failed":0' "$emulated" gradcheck --order 1 --device cuda --json
expect 0 '"steps":64' "$real" train --resume moved --steps 64 --json
expect 0 '"steps":96' "$emulated" train --resume moved --steps 96 --device cuda --json
expect 0 'Mean return' "$real" eval moved --episodes 2
