// What the engine adds to its kernels, and what compiling takes away again. The tensors are tiny.
#include <cmath>
#include <unordered_set>

#include <pullback/autodiff/grad.h>
#include <pullback/bench/harness/checks.h>
#include <pullback/bench/harness/launch.h>
#include <pullback/bench/rows/rows.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/graph/node.h>

namespace pullback::bench {
namespace {

/// A trial of a function whose result is known.
template <class F>
Trial known_result(Work work, const F& function, const Numbers& expected, Tolerance tolerance) {
  const auto result = std::make_shared<Tensor>();
  // Letting go of the last result first allows a plan to reuse its memory.
  return {work, [=] { *result = Tensor(), *result = function(); },
          [=] { require_close(numbers(*result), expected, tolerance); }};
}

Trial eager_op_trial(Device device, bool goes_back) {
  const Tensor x = Values{64}.on(device, 1), cotangent = Values{64}.on(device, 2);
  Numbers expected = numbers(x);
  const Numbers scales = numbers(cotangent);
  for (size_t i = 0; i < expected.size(); ++i)
    expected[i] = goes_back ? scales[i] / std::pow(std::cosh(expected[i]), 2) : std::tanh(expected[i]);
  const Tolerance tolerance{.absolute = 4e-6};
  if (!goes_back)
    return known_result(
        {}, [=] { return tanh(x); }, expected, tolerance);
  const auto both = [=, leaf = x.requires_grad()] {
    return vjp(tanh(leaf), {leaf}, cotangent, {.create_graph = false})[0];
  };
  return known_result({}, both, expected, tolerance);
}

/// sin(sin(... x)), and its elementwise derivatives up to `order`.
std::vector<Tensor> chain(const Tensor& start, int links, int order, bool keeps_graph = false) {
  const Tensor x = start.requires_grad();
  std::vector<Tensor> orders{x};
  for (int i = 0; i < links; ++i) orders[0] = sin(orders[0]);
  for (int i = 1; i <= order; ++i)
    orders.push_back(grad(sum(orders.back()), x, {.create_graph = i < order || keeps_graph}));
  return orders;
}

/// The last of those, by Faà di Bruno's formula.
Numbers plain_chain(Numbers points, int links, int order) {
  for (double& point : points) {
    std::array<double, 4> d{point, 1, 0, 0};
    for (int i = 0; i < links; ++i) {
      const double s = std::sin(d[0]), c = std::cos(d[0]);
      d = {s, c * d[1], c * d[2] - s * d[1] * d[1], c * d[3] - 3 * s * d[1] * d[2] - c * d[1] * d[1] * d[1]};
    }
    point = d.at(order);
  }
  return points;
}

double count_nodes(std::vector<Tensor> pending) {
  std::unordered_set<const Node*> seen;
  for (size_t next = 0; next < pending.size(); ++next) {
    const Node& node = pending[next].node();
    if (seen.insert(&node).second) pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
  }
  return static_cast<double>(seen.size());
}

Trial order_trial(Device device, int order, bool is_compiled) {
  constexpr int kLinks = 32;
  const Tensor x = Values{16, 0.5, 1}.on(device, 1);
  const Work work{.items = count_nodes(chain(x, kLinks, order, /*keeps_graph=*/true)), .item = "node"};
  const auto eager = [order](const Tensor& start) { return chain(start, kLinks, order).back(); };
  const auto compiled = std::make_shared<Compiled<Tensor(Tensor)>>(eager);
  return known_result(work, [=] { return is_compiled ? (*compiled)(x) : eager(x); },
                      plain_chain(numbers(x), kLinks, order), {.relative = 1e-4});
}

Trial long_chain_trial(int links) {
  const auto slope = [links, x = tensor(1.0)] { return chain(x, links, 1).back(); };
  return known_result({.items = static_cast<double>(links), .item = "link"}, slope,
                      plain_chain({1}, links, 1), {.relative = 1e-9});
}

}  // namespace

void add_autodiff_rows(Target& target) {
  const Device device = target.device;
  target.add("EagerOp/forward", [=] { return eager_op_trial(device, /*goes_back=*/false); });
  target.add("EagerOp/forward_backward", [=] { return eager_op_trial(device, /*goes_back=*/true); });
  for (const int order : {1, 2, 3}) {
    for (const bool is_compiled : {false, true})
      target.add(text("Autodiff/", order, is_compiled ? "/compiled" : "/eager"),
                 [=] { return order_trial(device, order, is_compiled); });
  }
  if (!device.is_host()) return;  // The walk is the same on every device.
  for (const int links : {10'000, 100'000, 1'000'000})
    target.add(text("Chain/", links), [=] { return long_chain_trial(links); });
}

}  // namespace pullback::bench
