#pragma once

#include <pullback/runs/algorithms.h>

namespace pullback::c {

/// An algorithm with its options set. They are those of the same algorithm on the command line.
class Blueprint {
 public:
  /// Throws `InputError` unless the algorithm is an agent that can act in a host's loop.
  Blueprint(std::string_view algorithm, int64_t observation_size);
  /// Options point into the recipe, so a copy starts from the defaults and is told the same again.
  Blueprint(const Blueprint& other);
  Blueprint& operator=(Blueprint&&) = default;

  /// If the name or the value is wrong, it throws `InputError` and changes nothing.
  void set(std::string_view name, const std::string& value);
  /// The name of an option that moves with progress, or nothing.
  std::string scheduled_option() const;
  std::unique_ptr<Agent> make_agent() const;

  BatchSpec spec;

 private:
  std::vector<Option> declare();

  std::string algorithm_;
  std::unique_ptr<AgentRecipe> recipe_;
  int64_t seed_ = 0;
  std::map<std::string, std::string> given_;
};

}  // namespace pullback::c

struct pullback_config {
  pullback::c::Blueprint blueprint;
};
