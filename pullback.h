#pragma once

// All of pullback's C++ API. Programs may rely on this include path, and on algos/policy.h, c/api.h,
// mpi/communicator.h, version.h and walker/walker.h. They may not rely on any other, nor on anything in the
// namespaces `detail` and `kernels`. docs/promises.md has the rest.
//
// Every user compiles all of these, so they keep function bodies in their .cpp files.
#include <pullback/algos/advantages.h>
#include <pullback/algos/agent.h>
#include <pullback/algos/curriculum.h>
#include <pullback/algos/ddpg.h>
#include <pullback/algos/host_loop.h>
#include <pullback/algos/maml.h>
#include <pullback/algos/means.h>
#include <pullback/algos/noise.h>
#include <pullback/algos/policy.h>
#include <pullback/algos/ppo.h>
#include <pullback/algos/practice.h>
#include <pullback/algos/replay.h>
#include <pullback/algos/rollout.h>
#include <pullback/algos/spdl.h>
#include <pullback/algos/teacher.h>
#include <pullback/autodiff/derivatives.h>
#include <pullback/autodiff/explain.h>
#include <pullback/autodiff/grad.h>
#include <pullback/autodiff/gradcheck.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/custom_op.h>
#include <pullback/engine/error.h>
#include <pullback/engine/generator.h>
#include <pullback/engine/named.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/profile.h>
#include <pullback/engine/ranks.h>
#include <pullback/engine/rng.h>
#include <pullback/engine/tensor_file.h>
#include <pullback/engine/thread_pool.h>
#include <pullback/envs/built_in.h>
#include <pullback/envs/envs.h>
#include <pullback/envs/frame.h>
#include <pullback/nn/distributions.h>
#include <pullback/nn/full_gaussian.h>
#include <pullback/nn/losses.h>
#include <pullback/nn/mlp.h>
#include <pullback/nn/normalizer.h>
#include <pullback/nn/optimizers.h>
#include <pullback/nn/schedule.h>
#include <pullback/nn/steps.h>
#include <pullback/nn/trust_region.h>
#include <pullback/runs/agent_file.h>
#include <pullback/runs/evaluate.h>
#include <pullback/runs/export_c.h>
#include <pullback/runs/guards.h>
#include <pullback/runs/inspect.h>
#include <pullback/runs/report/report.h>
#include <pullback/runs/teacher_file.h>
#include <pullback/runs/train.h>
#include <pullback/version.h>
