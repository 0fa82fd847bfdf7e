#include <algorithm>

#include <pullback/engine/named.h>
#include <pullback/engine/ops.h>

namespace pullback {

Variables parameters(const Tensors& initial) {
  return initial.map(
      [](const std::string& name, const Tensor& value) { return Variable::parameter(value, name); });
}

Variables variables(const Tensors& initial) {
  return initial.map([](const std::string& name, const Tensor& value) { return Variable(value, name); });
}

Tensor flatten(const Tensors& parts) {
  std::vector<Tensor> rows;
  for (const auto& [name, part] : parts) rows.push_back(reshape(part, {part.count()}));
  return concatenate(rows, 0);
}

Tensors unflatten(const Tensor& flat, const Tensors& like) {
  int64_t count = 0, end = 0;
  for (const auto& [name, part] : like) count += part.count();
  if (flat.shape() != Shape{count})
    fail("unflatten: ", count, " elements are needed, but got ", describe(flat));
  return like.map([&](const std::string&, const Tensor& part) {
    end += part.count();
    return reshape(slice(flat, 0, end - part.count(), end), part.shape());
  });
}

void require_same_names(const char* op, const std::vector<std::string>& expected,
                        const std::vector<std::string>& given) {
  if (expected == given) return;
  std::vector<std::string> missing, extra, problems;
  std::ranges::set_difference(expected, given, std::back_inserter(missing));
  std::ranges::set_difference(given, expected, std::back_inserter(extra));
  if (!missing.empty()) problems.push_back("nothing is given for " + join(missing));
  if (!extra.empty()) problems.push_back("there is no place for " + join(extra));
  fail(op, ": ", join(problems, ", and "));
}

void blend(const Variables& targets, const Tensors& values, double share) {
  require_same_names("blend", targets.names(), values.names());
  const NoGrad constants;
  for (const auto& [name, target] : targets) target.assign(target + share * (values[name] - target));
}

void assign(const Variables& targets, const Tensors& values) {
  require_same_names("assign", targets.names(), values.names());
  for (const auto& [name, target] : targets) {
    const Tensor& value = values[name];
    if (value.shape() != target.shape() || value.dtype() != target.dtype()) {
      fail("assign: '", name, "' is ", target.dtype(), target.shape(), ", but the value is ",
           describe(value));
    }
  }
  for (const auto& [name, target] : targets) target.assign(values[name].to(target.device()));
}

}  // namespace pullback
