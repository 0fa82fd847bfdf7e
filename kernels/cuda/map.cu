#include <pullback/kernels/cuda/map.cuh>
#include <pullback/kernels/error.h>

namespace pullback::cuda {

Routine prepare(const kernels::Map& kernel) {
  const MapCode code = assemble(kernel);
  MapProgram blank{};
  if (code.instructions.size() > std::size(blank.instructions) || code.axes.size() > std::size(blank.axes))
    fail("a map has more terms, stores or strided axes than a plan may give it");
  blank.count = kernel.count;
  blank.threads = std::min(kThreads, MapProgram::kRegisterBytes / (code.registers * 16) / kWarp * kWarp);
  blank.loads = code.loads;
  blank.length = static_cast<int>(code.instructions.size());
  std::ranges::copy(code.instructions, blank.instructions);
  std::ranges::copy(code.axes, blank.axes);
  return {[blank, is_wide = code.is_wide](const Call& call) -> std::vector<Grid> {
    MapProgram program = blank;
    program.guard = call.guard;
    for (int i = 0; i < program.length; ++i) {
      Instruction& next = program.instructions[i];
      if (i < program.loads || next.kind == Instruction::Kind::store) next.memory = call.arguments[next.bits];
    }
    return {is_wide ? grid_of(MapJob<uint64_t>{program}) : grid_of(MapJob<uint32_t>{program})};
  }};
}

}  // namespace pullback::cuda
