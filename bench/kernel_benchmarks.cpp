// Single kernels, launched as a plan launches them.
#include <pullback/bench/benchmarks.h>
#include <pullback/engine/error.h>
#include <pullback/engine/generator.h>
#include <pullback/engine/node.h>
#include <pullback/engine/ops.h>

namespace pullback::bench {
namespace {

using kernels::ElementOp;
using kernels::Gemm;
using kernels::Term;

constexpr DType kType = DType::float32;

/// `counts` are the sizes of the kernel's arguments, which are filled with random numbers.
void add_kernel(Device device, const std::string& name, Work work, const kernels::Kernel& kernel,
                const std::vector<int64_t>& counts) {
  add(device, name, work, [=] {
    Generator generator(1, "benchmark", device);
    std::vector<Tensor> arrays;
    Launch launch{kernel, {}};
    for (const int64_t count : counts)
      launch.arguments.push_back({arrays.emplace_back(generator.normal({count})).node().data()});
    const std::shared_ptr<Executable> executable = device.backend().prepare({launch}, {});
    return [arrays, executable] { executable->run({}); };
  });
}

/// A layer's three products: forward, the input's gradient and the weights' gradient.
void add_layer(Device device, int64_t rows, int64_t inputs, int64_t outputs) {
  const auto add_gemm = [&](const char* kind, const Gemm& gemm) {
    std::vector<int64_t> counts{gemm.m * gemm.k, gemm.k * gemm.n};
    counts.resize(gemm.inputs() + 1, gemm.m * gemm.n);
    add_kernel(device, text("Gemm/", gemm.m, 'x', gemm.n, 'x', gemm.k, '/', kind),
               {.flops = 2.0 * static_cast<double>(gemm.m * gemm.n * gemm.k)}, gemm, counts);
  };
  add_gemm("bias_relu",
           {kType, 1, rows, outputs, inputs, false, false, Gemm::Addend::row, Gemm::Finish::relu});
  if (rows <= 4) return;
  add_gemm("NT_relu_slope",
           {kType, 1, rows, inputs, outputs, false, true, Gemm::Addend::none, Gemm::Finish::relu_slope});
  add_gemm("TN", {kType, 1, inputs, outputs, rows, true, false});
}

void add_streaming(Device device, int64_t count) {
  const auto moving = [&](int arrays) {
    return Work{.bytes = static_cast<double>(arrays * count * size_of(kType))};
  };
  // The device's own copy sets the bar for the others.
  add(device, text("Copy/", count), moving(2), [=] {
    return [device, from = ones({count}, kType, device), to = ones({count}, kType, device)] {
      device.backend().copy(to.node().data(), from.node().data(), to.node().bytes());
    };
  });
  for (const ElementOp op : {ElementOp::add, ElementOp::exp, ElementOp::tanh}) {
    const int arity = info(op).arity;
    kernels::Map map{.count = count, .inputs = arity, .stores = {arity}};
    for (int input = 0; input < arity; ++input) {
      map.terms.push_back({.kind = Term::Kind::load,
                           .dtype = kType,
                           .input = input,
                           .layout = kernels::Layout::dense(count)});
    }
    map.terms.push_back({Term::Kind::formula, kType, op, {0, arity == 2 ? 1 : -1, -1}});
    add_kernel(device, text("Map/", info(op).name, '/', count), moving(arity + 1), map,
               std::vector(arity + 1, count));
  }
  for (const int64_t width : {1, 64}) {
    add_kernel(device, text("Sum/", count / width, 'x', width), moving(1),
               kernels::Reduce{kernels::Reduce::Kind::sum, kType, {1, count / width, width}}, {count, width});
  }
}

}  // namespace

void add_kernel_benchmarks(Device device) {
  const int64_t rows = device.is_host() ? 256 : 32768;
  add_layer(device, 4, 64, 64);
  for (const auto& [inputs, outputs] : {std::pair{3, 64}, {64, 64}, {64, 1}, {256, 256}})
    add_layer(device, rows, inputs, outputs);
  add_layer(device, 1024, 1024, 1024);
  add_streaming(device, device.is_host() ? 1 << 12 : 1 << 26);
}

}  // namespace pullback::bench
