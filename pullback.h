#pragma once

#include <pullback/algos/ddpg.h>
#include <pullback/algos/ppo.h>
#include <pullback/autodiff/derivatives.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/diagnose.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/tensor_file.h>
#include <pullback/engine/thread_pool.h>
#include <pullback/envs/built_in.h>
#include <pullback/nn/losses.h>
#include <pullback/nn/trust_region.h>
#include <pullback/runs/checkpoint.h>
#include <pullback/runs/evaluate.h>
#include <pullback/runs/export_c.h>
#include <pullback/runs/train.h>
