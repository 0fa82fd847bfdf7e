// The rest of the registry. It is apart, so that a program that trains through the C API links only agents.
#include <pullback/algos/registry.h>
#include <pullback/engine/support/names.h>

namespace pullback {

NamedAlgorithm maml_algorithm();
NamedAlgorithm shac_algorithm();
NamedAlgorithm spdl_algorithm();

namespace {

std::vector<NamedAlgorithm>& other_algorithms() {
  static std::vector<NamedAlgorithm> all{shac_algorithm(), maml_algorithm(), spdl_algorithm()};
  return all;
}

}  // namespace

void register_algorithm(NamedAlgorithm algorithm) {
  require_new_name("algorithm", algorithm.name, algorithms());
  (algorithm.agent_defaults() ? agents() : other_algorithms()).push_back(std::move(algorithm));
}

NamedAlgorithm find_algorithm(std::string_view name) {
  const std::vector<NamedAlgorithm> all = algorithms();
  return find_named("algorithm", name, all);
}

std::vector<NamedAlgorithm> algorithms() {
  std::vector<NamedAlgorithm> all = agents();
  all.insert(all.end(), other_algorithms().begin(), other_algorithms().end());
  return all;
}

}  // namespace pullback
