#include <pullback/autodiff/derivatives.h>
#include <pullback/autodiff/explain.h>
#include <pullback/autodiff/gradcheck.h>
#include <pullback/bindings/python/binding/binding.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/custom_op.h>
#include <pullback/engine/thread_pool.h>

namespace pullback::python {
namespace {

using TensorList = std::vector<Tensor>;

/// A compiled function. Its result comes with a number, by which Python recalls how the tensors were nested.
class Plans {
 public:
  using Result = std::pair<TensorList, int64_t>;
  using Function = std::function<Result(const TensorList&)>;

  Plans() = default;
  Plans(const Plans&) = delete;
  Plans& operator=(const Plans&) = delete;

  /// The function is not kept, because Python's collector could not see a cycle that ran through here.
  /// Each of its versions has plans of its own.
  Result call(const Function& function, const TensorList& arguments, int64_t version, int threads,
              bool is_eager) {
    // Functions that a thread calls in turn share their helpers, which would otherwise compete for the cores.
    thread_local std::map<int, ThreadPool> pools;
    const UseThreads shared(&pools.try_emplace(threads, threads).first->second);
    function_ = &function;
    return is_eager ? compiled_.without_plan(arguments, version) : compiled_(arguments, version);
  }

 private:
  const Function* function_ = nullptr;
  Compiled<Result(TensorList, int64_t)> compiled_{
      [this](const TensorList& arguments, int64_t /*version*/) { return (*function_)(arguments); }};
};

void bind_derivatives(nb::module_& module) {
  module.def(
      "grad",
      [](const Tensor& y, const TensorList& xs, bool create_graph, bool allow_unused) {
        return grad(y, xs, {create_graph, allow_unused});
      },
      Unlocked());
  module.def(
      "grad",
      [](const Tensor& y, const Tensors& xs, bool create_graph, bool allow_unused) {
        return grad(y, xs, {create_graph, allow_unused});
      },
      Unlocked());
  module.def(
      "vjp",
      [](const Tensor& y, const TensorList& xs, const Tensor& cotangent, bool create_graph,
         bool allow_unused) {
        return vjp(y, xs, cotangent, {create_graph, allow_unused});
      },
      Unlocked());
  module.def(
      "jvp",
      [](const Tensor& y, const Tensors& xs, const Tensors& tangents, bool create_graph, bool allow_unused) {
        return jvp(y, xs, tangents, {create_graph, allow_unused});
      },
      Unlocked());
  module.def(
      "hvp",
      [](const Tensor& y, const Tensors& xs, const Tensors& directions, bool create_graph,
         bool allow_unused) {
        return hvp(y, xs, directions, {create_graph, allow_unused});
      },
      Unlocked());
  module.def(
      "jacobian",
      [](const Tensor& y, const Tensors& xs, bool create_graph, bool allow_unused) {
        return jacobian(y, xs, {create_graph, allow_unused});
      },
      Unlocked());
  module.def(
      "hessian",
      [](const Tensor& y, const Tensors& xs, bool create_graph, bool allow_unused) {
        return hessian(y, xs, {create_graph, allow_unused});
      },
      Unlocked());

  using Scope = std::optional<NoGrad>;
  struct NoGradScope : Scope {};
  nb::class_<NoGradScope>(module, "NoGrad")
      .def(nb::init<>())
      .def("open", [](NoGradScope& scope) { scope.emplace(); })
      .def("close", [](NoGradScope& scope) { scope.reset(); });
  nb::class_<Plans>(module, "Plans").def(nb::init<>()).def("call", &Plans::call, Unlocked());
  module.def("is_tracing", is_tracing);
}

/// From the functions of pullback/_custom_op.py, which take the GIL themselves.
CustomOp custom_op(const std::string& name, size_t arity, const decltype(OpDefinition::shape)& shape,
                   const std::function<Tensor(TensorList, Shape)>& forward,
                   const decltype(OpDefinition::vjp)& rule) {
  const auto kernel = [arity, forward]<class T>(const Arrays<T>& arrays) {
    TensorList inputs;
    for (size_t i = 0; i < arity; ++i) inputs.push_back(tensor(arrays.input(i), arrays.input_shape(i)));
    forward(inputs, arrays.output_shape()).copy_to(arrays.output().data(), dtype_of<T>);
  };
  return CustomOp({.name = name, .arity = arity, .shape = shape, .forward = kernel, .vjp = rule});
}

void bind_gradcheck(nb::module_& module) {
  nb::class_<Gradcheck>(
      module, "Gradcheck",
      "What `gradcheck` found. It is true if the check passed, and prints as a few sentences.")
      .def_prop_ro("passed", &Gradcheck::passed)
      .def_ro("kinks", &Gradcheck::kinks, "The operations that were at a point with no derivative.")
      .def_ro("notes", &Gradcheck::notes, "What is no failure, but may not be meant.")
      .def("__bool__", &Gradcheck::passed)
      .def("__repr__", printed<Gradcheck>);
  module.def(
      "gradcheck",
      [](const std::function<Tensor(const Tensors&)>& f, const Tensors& inputs, int order, double tolerance,
         bool hold_constants, bool compiled, uint64_t seed) {
        return gradcheck(f, inputs, {order, tolerance, hold_constants, compiled, seed});
      },
      Unlocked());
}

void bind_explain(nb::module_& module) {
  using Finding = Explanation::Finding;
  nb::class_<Finding>(module, "Finding", "One reason why a gradient is cut, zero or not finite.")
      .def_prop_ro("cause", [](const Finding& finding) { return name_of(finding.cause); })
      .def_ro("message", &Finding::message)
      .def_ro("terms", &Finding::terms)
      .def_ro("parameters", &Finding::parameters);
  nb::class_<Explanation>(module, "Explanation",
                          "Where a loss's gradient goes, and where it is lost. It prints as a table.")
      .def_ro("terms", &Explanation::terms)
      .def_ro("findings", &Explanation::findings)
      .def_ro("through_time", &Explanation::through_time,
              "For each recurrence, the gradient by 1 step earlier, by 2 and so on, as shares of the first.")
      .def_ro("dot", &Explanation::dot, "The graph, for Graphviz.")
      .def(
          "norm",
          [](const Explanation& all, const std::string& term, const std::string& parameter) {
            return all.path(term, parameter).norm;
          },
          "term"_a, "parameter"_a, "The norm of a term's gradient with respect to a parameter.")
      .def("__repr__", printed<Explanation>);
  module.def(
      "explain", [](const LossFunction& loss, const Tensors& weights) { return explain(loss, weights); },
      Unlocked());
}

}  // namespace

void bind_gradients(nb::module_& module) {
  bind_derivatives(module);
  nb::class_<CustomOp>(module, "CustomOp").def("__call__", [](const CustomOp& op, const TensorList& inputs) {
    return op(inputs);
  });
  module.def("custom_op", custom_op, "name"_a, "arity"_a, "shape"_a.none(), "forward"_a, "vjp"_a);
  bind_gradcheck(module);
  bind_explain(module);
}

}  // namespace pullback::python
