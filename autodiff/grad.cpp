#include <algorithm>
#include <unordered_map>

#include <pullback/autodiff/cotangent.h>
#include <pullback/autodiff/grad.h>
#include <pullback/autodiff/rules.h>
#include <pullback/engine/graph/node.h>
#include <pullback/engine/graph/watcher.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/names.h>

namespace pullback {
namespace {

/// The tracked tensors that `y` was computed from, and `y`, each after its inputs. None is older than
/// `since`.
struct History {
  std::vector<const Tensor*> order;
  std::unordered_map<const Node*, size_t> position;

  History(const Tensor& y, uint64_t since) {
    std::vector<std::pair<const Tensor*, size_t>> path;
    if (y.tracked()) path.emplace_back(&y, 0);
    while (!path.empty()) {
      auto& [tensor, visited] = path.back();
      const Node& node = tensor->node();
      if (node.op != Op::leaf && visited < node.inputs.size()) {
        const Tensor& input = node.inputs[visited++];
        if (input.tracked() && input.node().birth >= since && !find(input)) path.emplace_back(&input, 0);
      } else {
        position[&node] = order.size();
        order.push_back(tensor);
        path.pop_back();
      }
    }
  }

  std::optional<size_t> find(const Tensor& x) const {
    const auto found = position.find(&x.node());
    return found == position.end() ? std::nullopt : std::optional(found->second);
  }
};

/// What is older cannot depend on any of them. Leaving it out keeps a loop of descent steps linear.
uint64_t earliest_birth(const std::vector<Tensor>& xs) {
  uint64_t earliest = UINT64_MAX;
  for (const Tensor& x : xs) earliest = x.tracked() ? std::min(earliest, x.node().birth) : earliest;
  return earliest;
}

std::string why_unreached(const Tensor& y, const Tensor& x) {
  const void* variable = x.node().attributes.variable;
  if (!x.tracked()) {
    return variable != nullptr
               ? "It is a constant variable: make it with Variable::parameter() or parameters()"
               : "It is not tracked: call requires_grad() before computing with it";
  }
  if (!y.tracked()) return "The output is a constant: it came from untracked tensors, or from a NoGrad scope";
  const auto is_other_read = [&](const Tensor* used) { return used->node().attributes.variable == variable; };
  if (variable != nullptr && std::ranges::any_of(History(y, 0).order, is_other_read)) {
    return "It has been assigned since the output was computed from it: compute the output again";
  }
  return "The output may use a copy of it, or stop_gradient() may cut the path";
}

void require_reached(const History& history, const Tensor& y, const std::vector<Tensor>& xs,
                     const std::vector<std::string>& names) {
  std::vector<std::string> unreached;
  std::string reason;
  for (size_t i = 0; i < xs.size(); ++i) {
    if (history.find(xs[i])) continue;
    const std::string& name = names.empty() ? xs[i].node().attributes.label : names[i];
    unreached.push_back(name.empty() ? text("input ", i, " (", describe(xs[i]), ')')
                                     : text('\'', name, '\''));
    if (reason.empty()) reason = why_unreached(y, xs[i]);
  }
  if (unreached.empty()) return;
  fail("grad: there is no path to the output from ", join(unreached), ". ", reason,
       ". If a zero gradient is meant, pass {.allow_unused = true}");
}

std::vector<Tensor> backward(const Tensor& y, const Tensor& seed, const std::vector<Tensor>& xs,
                             const std::vector<std::string>& names, GradOptions options) {
  if (seed.shape() != y.shape() || seed.dtype() != y.dtype())
    fail("vjp: the output ", describe(y), " and its cotangent ", describe(seed), " must be alike");
  for (const Tensor& x : xs) {
    if (!is_float(x.dtype())) fail("grad: ", describe(x), " has no derivative; only floats do");
  }
  if (y.node().severed) {
    fail(
        "grad: the output uses a result of a compiled function, which keeps no path back to the parameters "
        "that it used. ",
        "Call grad inside that function; or if the result is meant as a constant, pass it through "
        "stop_gradient()");
  }
  const History history(y, earliest_birth(xs));
  if (!options.allow_unused) require_reached(history, y, xs, names);

  // Only the nodes between an input and y take part.
  const size_t count = history.order.size();
  std::vector<bool> requested(count), active(count);
  for (const Tensor& x : xs) {
    if (const auto at = history.find(x)) requested[*at] = active[*at] = true;
  }
  const auto active_inputs = [&](const Node& node, auto f) {
    for (size_t i = 0; node.op != Op::leaf && i < node.inputs.size(); ++i) {
      if (const auto at = history.find(node.inputs[i]); at && active[*at]) f(i, *at);
    }
  };
  for (size_t at = 0; at < count; ++at)
    active_inputs(history.order[at]->node(), [&](size_t, size_t) { active[at] = true; });

  const NoGrad constants(NoGrad::active() || !options.create_graph);
  std::vector<Cotangent> cotangents(count);
  if (count > 0) cotangents.back().add(options.create_graph ? seed : stop_gradient(seed));
  for (size_t at = count; at-- > 0;) {
    const Tensor& output = *history.order[at];
    const Watcher::Rule under_way(output.node());
    const Tensor& cotangent = cotangents[at].total();
    VectorJacobianRule rule(output, cotangent);
    active_inputs(output.node(), [&](size_t input, size_t from) {
      if (!cotangents[from].keep_piece(output, cotangent)) cotangents[from].add(rule.for_input(input));
    });
    if (!requested[at]) cotangents[at] = {};
  }

  std::vector<Tensor> gradients;
  for (const Tensor& x : xs) {
    const auto at = history.find(x);
    gradients.push_back(at ? cotangents[*at].total() : zeros_like(x));
  }
  return gradients;
}

Tensor unit_seed(const Tensor& y) {
  if (y.count() != 1 || !is_float(y.dtype())) {
    fail("grad: the output must be one float, but is ", describe(y), "; sum() or mean() it, or use vjp()");
  }
  return full_like(y, 1);
}

}  // namespace

std::vector<Tensor> grad(const Tensor& y, const std::vector<Tensor>& xs, GradOptions options) {
  return backward(y, unit_seed(y), xs, {}, options);
}

Tensor grad(const Tensor& y, const Tensor& x, GradOptions options) {
  return grad(y, std::vector{x}, options)[0];
}

Tensors grad(const Tensor& y, const Tensors& xs, GradOptions options) {
  return vjp(y, xs, unit_seed(y), options);
}

std::vector<Tensor> vjp(const Tensor& y, const std::vector<Tensor>& xs, const Tensor& cotangent,
                        GradOptions options) {
  return backward(y, cotangent, xs, {}, options);
}

Tensor vjp(const Tensor& y, const Tensor& x, const Tensor& cotangent, GradOptions options) {
  return vjp(y, std::vector{x}, cotangent, options)[0];
}

Tensors vjp(const Tensor& y, const Tensors& xs, const Tensor& cotangent, GradOptions options) {
  std::vector<Tensor> values;
  for (const auto& [name, x] : xs) values.push_back(x);
  const std::vector<Tensor> gradients = backward(y, cotangent, values, xs.names(), options);
  return xs.map([next = gradients.begin()](const std::string&, const Tensor&) mutable { return *next++; });
}

}  // namespace pullback
