// The emulator runs CUDA sources on the host and holds them to NVIDIA's rules. It proves logic, and
// nothing of speed.
//
// Work waits in its stream until the host synchronises with it (or thousands of items pile up), so a missing
// synchronisation shows as stale data. New memory, and __shared__ memory at the start of a block, holds NaN.
// Transcendental functions differ from the host's in the last place. Dynamic shared memory is the array
// pullback::cuda::dynamic_shared.
//
// Refused with a status, and explained on standard error:
// - launch limits, bad handles, and copies or matrices that leave their allocation or have the wrong kind;
// - a kernel argument that holds a pointer to pageable or freed memory (cudaErrorIllegalAddress, at the
//   launch, where a GPU reports it later). Every word is examined, so zero the unused slots of a struct;
// - allocation, synchronisation and blocking copies during capture. The emulator is stricter than a driver in
//   also refusing pageable copies, the legacy stream beside a non-blocking capture, and cuBLAS without a
//   workspace, none of which a graph replays safely.
//
// Printed before aborting, since a GPU would hang or carry on:
// - a __syncthreads that some threads miss, and a shuffle or vote with an absent lane;
// - an asynchronous copy that is misaligned. One that is not waited for has not happened;
// - an overrun of an allocation, a use of freed memory, and a host access to device memory;
// - in sources with PULLBACK_WATCH_FLAGS, a race: two accesses to one word, of which one writes, by two
//   threads with no barrier between, or by two blocks of a launch. A fence, a barrier and an atomic order two
//   blocks. Atomic and volatile accesses never race. PULLBACK_EMULATE_NO_RACES saves the time of this and
//   the next;
// - in the same sources, an access beyond a launch's dynamic shared memory.
//
// Seen only as a wrong result:
// - in other sources, a missing barrier. Each thread, and each warp, runs as far ahead as it can; the order
//   of threads reverses from block to block and from launch to launch, and the order of blocks changes
//   between launches;
// - a read between the end of an allocation and the next multiple of 256 bytes, or just before its start.
//   It yields NaN. AddressSanitizer builds stop on it.
//
// Not seen: a word that is written after one of its bytes, an overrun that
// stays inside one cudaMalloc, a host pointer stored in device memory, a launch beyond __launch_bounds__, a
// host function called from a kernel, and limits on registers or static shared memory.
// UndefinedBehaviorSanitizer builds see misaligned vectors and indices beyond a __shared__ array.
//
// PULLBACK_EMULATE=no_driver or no_device makes every call answer as it does on such a machine.
// two_devices adds a GPU that can be chosen, and differs from the first in nothing but its name. small_card
// has 64 kB of shared memory for a block, and not 227.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pullback::emulator {

/// Totals for the process, counted when the host asks for the work. Capturing counts nothing.
struct Counters {
  std::int64_t kernel_launches = 0;  ///< Not those inside graphs.
  std::int64_t cublas_calls = 0;     ///< Matrix products, not those inside graphs.
  std::int64_t graph_launches = 0;
  std::int64_t allocations = 0;       ///< Device and pinned.
  std::int64_t synchronisations = 0;  ///< Every call that waits, blocking copies and frees included.
  std::int64_t bytes_to_device = 0;   ///< Copies inside graphs count at each launch.
  std::int64_t bytes_to_host = 0;
  /// These are counted as the work runs, inside graphs too.
  std::int64_t launches_run = 0;  ///< Of kernels and of cuBLAS
  std::int64_t copies_run = 0;    ///< And memsets
  /// For a watched kernel, each 32-byte sector that a block reads, and each that it writes. For other work,
  /// its operands.
  std::int64_t global_bytes = 0;
  std::vector<std::int64_t> bytes_by_end_of_graph{};  ///< That count, as each graph ended
  std::size_t most_dynamic_shared_bytes = 0;
};

Counters counters();

/// Why this thread's most recent failed call failed.
std::string last_refusal();

}  // namespace pullback::emulator
