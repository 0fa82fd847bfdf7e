#pragma once

#include <pullback/algos/agent.h>
#include <pullback/algos/options.h>

namespace pullback {

/// One algorithm's options, and the way to build its agent from them.
class Recipe {
 public:
  virtual ~Recipe() = default;
  virtual std::vector<Option> declare() = 0;
  virtual std::unique_ptr<Agent> build(const BatchSpec& spec, uint64_t seed, Device device) const = 0;
};

struct Algorithm {
  std::string name, summary;
  std::unique_ptr<Recipe> (*defaults)();
};

const std::vector<Algorithm>& algorithms();

}  // namespace pullback
