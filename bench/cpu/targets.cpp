#include <pullback/bench/cpu/blas.h>
#include <pullback/bench/cpu/tables.h>
#include <pullback/engine/backend/cpu_backend.h>
#include <pullback/engine/backend/kernel_choice.h>
#include <pullback/engine/support/names.h>
#include <pullback/kernels/cpu/routine.h>

namespace pullback::bench {

// The build defines PULLBACK_KERNEL_SETS as PULLBACK_SET(name) for each set that it compiles.
#define PULLBACK_SET(name)             \
  namespace name {                     \
  extern const Ladder kLadder;         \
  extern const Yardsticks kYardsticks; \
  }
PULLBACK_KERNEL_SETS
#undef PULLBACK_SET

namespace {

using kernels::cpu::KernelSet;

struct Tables {
  const char* name;
  const Ladder& ladder;
  const Yardsticks& yardsticks;
};

#define PULLBACK_SET(name) {#name, name::kLadder, name::kYardsticks},
const Tables kTables[] = {PULLBACK_KERNEL_SETS};
#undef PULLBACK_SET

Target target_for(const KernelSet& set, Device device) {
  const auto& [name, ladder, yardsticks] = find_named("kernel set", set.name, kTables);
  const auto prepare = [&set](const kernels::Gemm& gemm) -> Launcher {
    return
        [routine = kernels::cpu::prepare(gemm, set)](void* const* arguments, void*) { routine(arguments); };
  };
  Target target{.device = device,
                .name = name,
                .is_spare = device != Device::cpu(),
                .library = {"pullback", prepare, /*has_epilogues=*/true},
                .peers = {contender("Eigen", yardsticks.eigen)},
                .multiply_adds = {yardsticks.multiply_adds, yardsticks.multiply_adds_per_job},
                .read = yardsticks.read};
  for (const Rung& rung : ladder.rungs) target.ladder.push_back(contender(rung.name, rung.multiply));
  return target;
}

}  // namespace

std::vector<Target> cpu_targets(Notes& notes) {
  const auto sets = kernels::cpu::supported_kernel_sets();
  const KernelSet& chosen = chosen_kernels(sets);
  std::vector targets{target_for(chosen, Device::cpu())};
  for (const Contender& blas : load_blas(chosen.name, notes)) targets[0].peers.push_back(blas);

  static std::vector<std::unique_ptr<Backend>> spares;  // They outlive every tensor.
  std::vector<std::string> names{chosen.name};
  for (const KernelSet* set : sets) {
    if (set == &chosen) continue;
    targets.push_back(target_for(*set, Device(*spares.emplace_back(make_cpu_backend(*set)))));
    names.emplace_back(set->name);
  }
  notes.emplace_back("cpu_kernels", join(names));
  return targets;
}

}  // namespace pullback::bench
