#include <pullback/engine/named.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/require.h>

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

void blend(const Variables& targets, const Tensors& values, double share) {
  require_alike("blend", targets, values, "value");
  const NoGrad constants;
  for (const auto& [name, target] : targets) target.assign(target + share * (values[name] - target));
}

void assign(const Variables& targets, const Tensors& values) {
  require_alike("assign", targets, values, "value");
  for (const auto& [name, target] : targets) target.assign(values[name].to(target.device()));
}

}  // namespace pullback
