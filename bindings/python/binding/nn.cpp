#include <pullback/bindings/python/binding/binding.h>
#include <pullback/engine/support/names.h>
#include <pullback/nn/distributions.h>
#include <pullback/nn/losses.h>
#include <pullback/nn/mlp.h>
#include <pullback/nn/optimizers.h>
#include <pullback/nn/steps.h>

namespace pullback::python {
namespace {

template <class Rate>
Tensors descend_at(const Tensors& weights, const Tensors& gradients, const Rate& lr) {
  return descend(weights, gradients, lr);
}

void bind_generator(nb::module_& module) {
  nb::class_<Generator>(module, "Generator",
                        "Random tensors. A compiled function draws fresh ones on every call.")
      .def(
          "__init__",
          [](Generator* self, uint64_t seed, const std::string& component, const std::string& device) {
            new (self) Generator(seed, component, find_device(device));
          },
          "seed"_a, "component"_a = "", "device"_a = "cpu", "Each seed and component has its own stream.")
      .def("reseed", &Generator::reseed, "seed"_a, "Starts again, as if made with this seed.")
      .def("uniform", &Generator::uniform, "shape"_a, "dtype"_a = DType::float32,
           "On the open interval (0, 1).")
      .def("normal", &Generator::normal, "shape"_a, "dtype"_a = DType::float32,
           "With mean 0 and deviation 1.")
      .def("integers", nb::overload_cast<const Shape&, const Tensor&>(&Generator::integers), "shape"_a,
           "bound"_a)
      .def("integers", nb::overload_cast<const Shape&, int64_t>(&Generator::integers), "shape"_a, "bound"_a,
           "int64 from 0 to bound - 1. As a tensor, the bound may change between calls.")
      .def("permutation", &Generator::permutation, "count"_a, "0 to count - 1 in random order.")
      .def_prop_ro("state", &Generator::state, nb::rv_policy::copy,
                   "The key, and the number of draws so far.");
}

void bind_network(nb::module_& module) {
  nb::class_<Mlp>(module, "Mlp",
                  "A multilayer perceptron. It holds no weights: it is a function of those it is given.")
      .def(
          "__init__",
          [](Mlp* self, const std::string& name, int64_t inputs, const std::vector<int64_t>& hidden,
             int64_t outputs, const std::string& activation, const std::string& precision, bool layer_norm) {
            new (self) Mlp(name, inputs, hidden, outputs,
                           find_value<Activation>("activation", activation, kActivationNames),
                           find_value<Precision>("precision", precision, kPrecisionNames), layer_norm);
          },
          "name"_a, "inputs"_a, "hidden"_a, "outputs"_a, "activation"_a = "tanh", "precision"_a = "float32",
          "layer_norm"_a = false,
          "Its weights are '<name>.<layer>.weight', of inputs by outputs, and '<name>.<layer>.bias'.")
      .def("init", &Mlp::init, "generator"_a, "output_scale"_a = 1.0, "dtype"_a = DType::float32,
           "Weights that are uniform within 1 / sqrt(inputs), and `output_scale` times that in the last "
           "layer.")
      .def("__call__", &Mlp::operator(), "weights"_a, "x"_a, Unlocked(),
           "Acts on the last axis. The last layer has no activation.");
  module.def("conv2d", conv2d, "images"_a, "filters"_a, "stride"_a = 1, "padding"_a = 0, Unlocked(),
             "Slides filters of [height, width, channels, filters] over images of [count, height, width, "
             "channels].");
  module.def("mean_squared_error", mean_squared_error, "prediction"_a, "target"_a,
             "For operands of exactly one shape: a loss never broadcasts.");
}

void bind_distributions(nb::module_& module) {
  nb::class_<Distribution>(
      module, "Distribution",
      "A batch of distributions over actions. Make one afresh from the current weights each time.")
      .def("sample", &Distribution::sample, "generator"_a, "One draw from each.")
      .def("mode", &Distribution::mode, "The likeliest actions.")
      .def("log_prob", &Distribution::log_prob, "actions"_a,
           "With the batch's shape: an action's own axis is summed.")
      .def("entropy", &Distribution::entropy, "With the batch's shape.");
  nb::class_<Gaussian, Distribution>(
      module, "Gaussian", "Independent Gaussians along the last axis. Gradients flow through its samples.")
      .def(nb::init<Tensor, const Tensor&>(), "mean"_a, "log_std"_a)
      .def(
          "squash",
          [](const Gaussian& gaussian, const Tensor& sample) {
            const auto [actions, log_prob] = gaussian.squash(sample);
            return std::pair(actions, log_prob);
          },
          "sample"_a, "tanh of a sample, and the log-density of that. It stays exact where tanh saturates.");
  nb::class_<Categorical, Distribution>(
      module, "Categorical", "A choice along the last axis of its logits. A logit of -inf masks that choice.")
      .def(nb::init<const Tensor&>(), "logits"_a);
  module.def(
      "kl_divergence", [](const Distribution& p, const Distribution& q) { return kl_divergence(p, q); },
      "p"_a, "q"_a, "For two distributions of one kind.");
}

void bind_optimizers(nb::module_& module) {
  nb::class_<Optimizer>(module, "Optimizer",
                        "Changes parameters. A learning rate is a number, or its first and last value.")
      .def("step", &Optimizer::step, "gradients"_a, Uninterrupted(),
           "Takes one gradient for each parameter, and returns their joint norm before clipping. If one is "
           "not finite, "
           "it raises NonFiniteError and changes nothing.")
      .def("set_progress", &Optimizer::set_progress, "progress"_a,
           "Moves the learning rate to this share of training. Compiled steps follow.")
      .def_prop_ro("state", &Optimizer::state, "All that is needed to continue, apart from the parameters.");
  const AdamOptions adam;
  nb::class_<Adam, Optimizer>(
      module, "Adam",
      "Adam. Its `weight_decay` is AdamW's, and a `max_norm` above 0 clips the gradients jointly.")
      .def(
          "__init__",
          [](Adam* self, const Variables& parameters, Schedule lr, double beta1, double beta2, double epsilon,
             double weight_decay, double l2, double max_norm) {
            new (self) Adam(parameters, {lr, beta1, beta2, epsilon, weight_decay, l2, max_norm});
          },
          "parameters"_a, "lr"_a = adam.lr.start, nb::kw_only(), "beta1"_a = adam.beta1,
          "beta2"_a = adam.beta2, "epsilon"_a = adam.epsilon, "weight_decay"_a = adam.weight_decay,
          "l2"_a = adam.l2, "max_norm"_a = adam.max_norm);
  const SgdOptions sgd;
  nb::class_<Sgd, Optimizer>(module, "Sgd",
                             "Gradient descent with momentum. Its other options are as for Adam.")
      .def(
          "__init__",
          [](Sgd* self, const Variables& parameters, Schedule lr, double momentum, double weight_decay,
             double l2, double max_norm) {
            new (self) Sgd(parameters, {lr, momentum, weight_decay, l2, max_norm});
          },
          "parameters"_a, "lr"_a = sgd.lr.start, nb::kw_only(), "momentum"_a = sgd.momentum,
          "weight_decay"_a = sgd.weight_decay, "l2"_a = sgd.l2, "max_norm"_a = sgd.max_norm);
  // A variable would convert to a number too, so that comes second.
  module.def("descend", descend_at<Tensor>, "weights"_a, "gradients"_a, "lr"_a,
             "weights - lr * gradients, as a pure function that `grad` sees through.");
  module.def("descend", descend_at<double>, "weights"_a, "gradients"_a, "lr"_a);
}

}  // namespace

NetworkFactory network_factory(nb::handle make) {
  using Init = std::function<Tensors(Generator*)>;
  using Apply = std::function<std::vector<Tensor>(const Tensors&, const std::vector<Tensor>&)>;
  // These functions take the GIL themselves, wherever they are called, copied or dropped.
  struct Layers {
    Init draw;
    Apply apply;
    int64_t size;

    Tensors init(Generator& generator) const { return draw(&generator); }
    int64_t state_size() const { return size; }
    Network::Result operator()(const Tensors& weights, const Tensor& x, const Tensor& state) const {
      const std::vector<Tensor> results = apply(weights, size > 0 ? std::vector{x, state} : std::vector{x});
      return {results.at(0), size > 0 ? results.at(1) : Tensor()};
    }
  };
  if (make.is_none()) return {};
  using Make = std::function<std::tuple<Init, Apply, int64_t>(const std::string&, int64_t, int64_t)>;
  return [call = nb::cast<Make>(make)](const std::string& name, int64_t inputs, int64_t outputs) {
    const auto [init, apply, size] = call(name, inputs, outputs);
    return Network(name, inputs, outputs, Layers{init, apply, size});
  };
}

void bind_nn(nb::module_& module) {
  bind_generator(module);
  bind_network(module);
  bind_distributions(module);
  bind_optimizers(module);
}

}  // namespace pullback::python
