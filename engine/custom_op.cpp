#include <bit>

#include <pullback/engine/custom_op.h>
#include <pullback/engine/ops/rules.h>

namespace pullback {

/// One use of an op. Its kernel's only parameter is its own address, and nodes and plans keep it alive.
struct detail::Application {
  kernels::External kernel;
  const OpKernel* forward;
  DType dtype;
  std::vector<Shape> shapes;  ///< The inputs', then the output's

  static void launch(void* const* memory, const std::vector<int64_t>& parameters, void* stream) {
    const Application& use = *std::bit_cast<const Application*>(static_cast<intptr_t>(parameters[0]));
    if (use.dtype == DType::float32) return use.forward->for_float_({memory, use.shapes, stream});
    use.forward->for_double_({memory, use.shapes, stream});
  }
};

namespace {

using detail::Application;

/// Checks the inputs, and returns their shapes and then the output's.
std::vector<Shape> shapes_for(const OpDefinition& op, const std::vector<Tensor>& inputs) {
  const char* name = op.name.c_str();
  if (inputs.size() != op.arity) fail(name, ": needs ", op.arity, " inputs, but got ", inputs.size());
  std::vector<Shape> shapes;
  for (const Tensor& input : inputs) {
    rules::require_domain(name, input, kernels::Domain::real);
    rules::require_same_dtype(name, inputs[0], input);
    rules::require_same_device(name, inputs[0], input);
    if (!op.shape && input.shape() != inputs[0].shape())
      rules::mismatch(name, inputs[0], input, "differ in shape, and the op has no shape rule");
    shapes.push_back(input.shape());
  }
  const Shape output = op.shape ? op.shape(shapes) : shapes[0];
  if (rules::is_open(output)) fail(name, ": its shape rule gives ", output);
  shapes.push_back(output);
  return shapes;
}

}  // namespace

CustomOp::CustomOp(OpDefinition definition)
    : definition_(std::make_shared<OpDefinition>(std::move(definition))) {
  const OpDefinition& op = *definition_;
  if (op.name.empty() || op.arity == 0 || !op.forward || !op.vjp)
    fail("CustomOp '", op.name, "' needs a name, at least one input, a forward kernel and a vjp");
}

Tensor CustomOp::operator()(const std::vector<Tensor>& inputs) const {
  const OpDefinition& op = *definition_;
  std::vector<Shape> shapes = shapes_for(op, inputs);
  const Device device = inputs[0].device();
  if (!device.is_host() && !op.cuda_forward) {
    std::vector<Tensor> on_host;
    for (const Tensor& input : inputs) {
      if (input.node().buffer == nullptr)
        fail("compile: ", op.name, " runs only on the host; to use it in a plan on ", device,
             ", give it a cuda_forward");
      on_host.push_back(input.to(Device::cpu()));
    }
    return (*this)(on_host).to(device);
  }
  const auto use =
      std::make_shared<Application>(Application{{op.name, Application::launch},
                                                device.is_host() ? &op.forward : &op.cuda_forward,
                                                inputs[0].dtype(),
                                                std::move(shapes)});
  use->kernel.parameters = {std::bit_cast<intptr_t>(use.get())};
  return apply({Op::external,
                use->shapes.back(),
                use->dtype,
                inputs,
                {.external = {use, &use->kernel}, .definition = definition_}});
}

}  // namespace pullback
