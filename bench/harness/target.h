#pragma once

#include <functional>
#include <string>
#include <vector>

#include <pullback/bench/harness/product.h>
#include <pullback/engine/device.h>
#include <pullback/kernels/kernel.h>

namespace pullback::bench {

/// How much one run does.
struct Work {
  double flops = 0;
  double bytes = 0;  ///< The least that must be read and written
  double items = 0;  ///< With `item`, it gives a time for each, such as "ns/node"
  const char* item = nullptr;
};

/// A row that is ready to go. It is run once, then checked, and only then timed.
struct Trial {
  Work work;
  std::function<void()> run;
  std::function<void()> check;  ///< Throws unless the first run was right
};

struct Row {
  std::string name;
  std::function<Trial()> prepare;
};

/// Runs a kernel, or on a GPU queues it. The arguments are its inputs and then its outputs.
using Launcher = std::function<void(void* const* arguments, void* stream)>;

/// One implementation of GEMM.
struct Contender {
  std::string name;
  std::function<Launcher(const kernels::Gemm&)> prepare;
  bool has_epilogues = false;
};

/// A device with one set of kernels, what they are measured against there, and its rows.
struct Target {
  Device device;
  std::string name{};     ///< Of the kernel set, or "cuda"
  bool is_spare = false;  ///< A CPU kernel set that the library has not chosen
  Contender library{};    ///< Our own GEMM
  std::vector<Contender> peers{}, ladder{};

  /// A bare loop of multiply-adds. Each job counts to `per_job` with them, and writes its count.
  struct {
    std::function<void(float* counts, int64_t jobs, void* stream)> launch;
    int64_t per_job = 0;
  } multiply_adds{};
  /// A bare loop of loads, which sums a multiple of 1024 values. A GPU has none.
  float (*read)(const float* values, int64_t count) = nullptr;

  std::vector<Row> rows{};

  /// The name has no prefix on the CPU's chosen kernels, and otherwise the target's: "cuda/Gemm/...".
  void add(const std::string& row, std::function<Trial()> prepare) {
    rows.push_back({is_spare || !device.is_host() ? name + '/' + row : row, std::move(prepare)});
  }
};

/// Facts about the machine, for the head of the results.
using Notes = std::vector<std::pair<std::string, std::string>>;

/// One for each kernel set that the processor can run, with the library's choice first.
std::vector<Target> cpu_targets(Notes& notes);
/// Throws `InputError`, saying what is missing, if there is no GPU to use.
Target cuda_target(Notes& notes);

/// For a function that computes plain products.
Contender contender(std::string name, Multiply multiply);

}  // namespace pullback::bench
