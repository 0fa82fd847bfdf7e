#pragma once

#include <pullback/runs/recipes/recipe.h>

namespace pullback {

struct Algorithm {
  std::string name, summary;
  std::function<std::unique_ptr<Recipe>()> defaults;
};

const std::vector<Algorithm>& algorithms();

}  // namespace pullback
