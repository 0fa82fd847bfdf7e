#include <pullback/algos/means.h>
#include <pullback/engine/ops.h>

namespace pullback {

namespace {

Variables blank_totals(const std::vector<std::string>& names, Device device) {
  Tensors blank;
  for (const std::string& name : names) {
    for (const char* part : {"sum.", "count."}) blank.add(part + name, zeros({}, DType::float64, device));
  }
  return variables(blank);
}

/// All at once, so that a GPU is waited for once.
Tensor take_totals(const Variables& totals) {
  Tensor all = flatten(totals);
  for (const auto& [name, total] : totals) total.assign(zeros_like(total));
  return all;
}

}  // namespace

Means::Means(std::vector<std::string> names, Device device)
    : names_(std::move(names)),
      totals_(blank_totals(names_, device)),
      take_totals_(std::bind_front(take_totals, totals_), {.name = "means.take"}) {}

void Means::add(const std::string& name, const Tensor& value) {
  const Variable &sum = totals_["sum." + name], &count = totals_["count." + name];
  sum.assign(sum + cast(stop_gradient(value), DType::float64));
  count.assign(count + 1);
}

std::vector<Metric> Means::take() {
  std::vector<Metric> means;
  if (names_.empty()) return means;
  const std::vector<double> all = take_totals_().to_vector<double>();
  const std::vector<std::string> order = totals_.names();
  const auto total = [&](const std::string& name) {
    return all[std::ranges::find(order, name) - order.begin()];
  };
  for (const std::string& name : names_) {
    const double count = total("count." + name);
    means.push_back({name, count > 0 ? total("sum." + name) / count : std::nan("")});
  }
  return means;
}

}  // namespace pullback
