#include <iostream>

#include <benchmark/benchmark.h>

#include <pullback/bench/harness/runner.h>
#include <pullback/bench/rows/rows.h>

namespace pullback::bench {
namespace {

void print_help() {
  std::cout << "Checks and times kernels, autodiff, environments and updates.\n\n"
            << Shapes::kHelp << '\n'
            << std::flush;
  benchmark::PrintDefaultHelp();
}

bool run(std::vector<char*> words) {
  // There are hundreds of rows, so the default is briefer than Google Benchmark's. A later flag wins.
  std::string brief = "--benchmark_min_time=0.1" PULLBACK_SECONDS_SUFFIX;
  words.insert(words.begin() + 1, brief.data());
  auto left = static_cast<int>(words.size());
  words.push_back(nullptr);
  benchmark::Initialize(&left, words.data(), print_help);
  Shapes own;
  for (const std::string_view flag : std::span(words).subspan(1, left - 1)) {
    if (flag.starts_with("--benchmark"))
      fail<InputError>("Google Benchmark does not take ", flag, "; see --help");
    own.add_flag(flag);
  }

  Notes notes;
  std::vector<Target> targets = cpu_targets(notes);
  try {
    targets.push_back(cuda_target(notes));
  } catch (const InputError& missing) {
    notes.emplace_back("cuda", missing.what());
  }
  for (Target& target : targets) add_rows(target, left > 1 ? own : Shapes::defaults(target.device));
  return run_rows(targets, notes);
}

}  // namespace
}  // namespace pullback::bench

int main(int argc, char** argv) try {
  return pullback::bench::run({argv, argv + argc}) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "pullback_bench: " << error.what() << '\n';
  return dynamic_cast<const pullback::InputError*>(&error) == nullptr ? 1 : 2;
}
