#include <cstdlib>
#include <iostream>

#include <dlfcn.h>

#include <pullback/tests/emulator/work.h>

namespace pullback::emulator {

thread_local const Work* running_work = nullptr;

void fault(const std::string& message) {
  std::cerr << "CUDA emulator: " << message << '\n';
  if (running_work) std::cerr << "  in " << running_work->name << '\n';
  if (Dl_info module; running_work && running_work->kernel && dladdr(running_work->kernel, &module)) {
    const auto offset = static_cast<const char*>(running_work->kernel) - static_cast<char*>(module.dli_fbase);
    std::cerr << "  at block (" << blockIdx.x << ", " << blockIdx.y << ", " << blockIdx.z << "), thread ("
              << threadIdx.x << ", " << threadIdx.y << ", " << threadIdx.z << ")\n"
              << "  for its name: addr2line -fCe " << module.dli_fname << " 0x" << std::hex << offset << '\n';
  }
  std::abort();
}

}  // namespace pullback::emulator
