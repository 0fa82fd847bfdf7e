#pragma once

#include <pullback/runs/recipes/recipe.h>

namespace pullback {

/// A PPO, DDPG or TD3 student, taught by SPDL or by one of its two baselines.
std::unique_ptr<Recipe> spdl_recipe();

}  // namespace pullback
