#include <pullback/algos/means.h>
#include <pullback/engine/ops.h>

namespace pullback {

Means::Means(std::vector<std::string> names, Device device) : names_(std::move(names)) {
  Tensors blank;
  for (const std::string& name : names_) {
    for (const char* part : {"sum.", "count."}) blank.add(part + name, zeros({}, DType::float64, device));
  }
  totals_ = variables(blank);
}

void Means::add(const std::string& name, const Tensor& value) {
  const Variable &sum = totals_["sum." + name], &count = totals_["count." + name];
  sum.assign(sum + cast(stop_gradient(value), DType::float64));
  count.assign(count + 1);
}

std::vector<Metric> Means::take() {
  std::vector<Metric> means;
  for (const std::string& name : names_) {
    const double count = totals_["count." + name].item();
    means.push_back({name, count > 0 ? totals_["sum." + name].item() / count : std::nan("")});
  }
  for (const auto& [name, total] : totals_) total.assign(zeros({}, DType::float64, total.device()));
  return means;
}

}  // namespace pullback
