#include <algorithm>

#include <pullback/engine/graph/diagnose.h>
#include <pullback/engine/support/names.h>
#include <pullback/runs/guards.h>

namespace pullback {

Guards::Guards(const Learner& learner) : learner_(learner) {
  const Tensors gradients = learner.gradients();
  for (const auto& [name, variable] : learner.state()) {
    if (!variable.is_parameter() || variable.shape().count() == 0) continue;
    watched_.emplace(name, Watched{variable, gradients.contains(name) ? std::vector<double>{}
                                                                      : values_of(detail::live(variable))});
  }
}

std::vector<std::string> Guards::check(int64_t steps, bool final) {
  std::vector<std::string> warnings;
  const bool is_due = steps >= next_look_;
  if (is_due) next_look_ = steps + std::max(kShortestWait, look(warnings) ? 0 : steps / 4);
  if (!is_due && !final) return warnings;
  for (const std::string& warning : learner_.warnings()) {
    if (std::ranges::count(given_, warning) == 0) warnings.push_back(given_.emplace_back(warning));
  }
  return warnings;
}

bool Guards::look(std::vector<std::string>& warnings) {
  const Tensors gradients = learner_.gradients();
  std::vector<std::string> zero, idle;
  bool is_suspicious = false;
  // A count that has reached the limit stays there, so that its warning is given once.
  const auto count = [&](bool seen, int& looks, const std::string& name, std::vector<std::string>& culprits) {
    if (looks == kPatience) return;
    looks = seen ? looks + 1 : 0;
    is_suspicious = is_suspicious || seen;
    if (looks == kPatience) culprits.push_back(name);
  };
  for (auto& [name, watched] : watched_) {
    const bool has_gradient = gradients.contains(name);
    if (!watched.initial.empty() &&
        (has_gradient || values_of(detail::live(watched.parameter)) != watched.initial))
      watched.initial = std::vector<double>();
    count(!watched.initial.empty(), watched.idle_looks, name, idle);
    count(has_gradient && std::ranges::all_of(values_of(gradients[name]), std::logical_not()),
          watched.zero_looks, name, zero);
  }
  if (!zero.empty())
    warnings.push_back("the gradient stays exactly zero for " + join(zero) +
                       "; explain shows where it vanishes");
  if (!idle.empty())
    warnings.push_back("no optimiser updates " + join(idle) +
                       "; if that is meant, use variables() and not parameters()");
  return is_suspicious;
}

}  // namespace pullback
