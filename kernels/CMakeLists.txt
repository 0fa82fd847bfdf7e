pullback_layer(kernels SOURCES kernel.cpp cpu/expand.cpp cpu/indexed.cpp cpu/indexed_gemm.cpp cpu/map.cpp cpu/patterns.cpp
               cpu/routine.cpp cpu/workspace.cpp
               APART cost.cpp cpu/dense.cpp cpu/kernel_set.cpp)

# Compiles cpu/isa/ for one instruction set. Renaming Eigen keeps each copy's symbols apart, from each other
# and from any Eigen in the host program. Without optimisation, or with LTO, shared inline functions would
# be emitted with the wrong instructions; tests/kernels/check_symbols.cmake guards against that.
function(pullback_kernel_set isa)
  set(target pullback_kernels_${isa})
  add_library(${target} OBJECT cpu/isa/dense.cpp cpu/isa/entry_points.cpp cpu/isa/gemm.cpp cpu/isa/gemm_packed.cpp
                               cpu/isa/loops.cpp cpu/isa/random.cpp cpu/isa/reduce.cpp)
  if(isa MATCHES avx)
    target_sources(${target} PRIVATE cpu/isa/gemm_sparse.cpp)
  endif()
  pullback_configure(${target})
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(${target} PRIVATE pullback::eigen)
  target_compile_definitions(${target} PRIVATE PULLBACK_ISA=${isa} PULLBACK_ISA_NAME="${isa}" Eigen=Eigen_${isa})
  target_compile_options(${target} PRIVATE ${ARGN})
  if(NOT MSVC)
    target_compile_options(${target} PRIVATE $<IF:$<CONFIG:Debug>,-O1,-O3> -fno-lto -fwrapv -fno-math-errno -fno-trapping-math
                                             -Wno-ignored-attributes)
    # UBSan makes the unrolled loops five times slower to compile. AddressSanitizer still checks them.
    target_compile_options(${target} PRIVATE $<$<CONFIG:Debug>:-fno-sanitize=undefined>)
  endif()
  # GCC 12 warns about the undefined vectors in its own AVX-512 header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>)
  # On Windows, GCC takes the stack to be aligned for AVX, which it is not (GCC's bug 54412).
  target_compile_options(${target} PRIVATE $<$<AND:$<CXX_COMPILER_ID:GNU>,$<BOOL:${WIN32}>>:-Wa,-muse-unaligned-vector-move>)
  target_sources(pullback_kernels PRIVATE $<TARGET_OBJECTS:${target}>)
  set_property(TARGET pullback_kernels APPEND PROPERTY PULLBACK_KERNEL_SETS ${isa})
endfunction()

# The sets for this processor family, the fastest last. The compiler knows the family better than CMake does.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ cstddef PULLBACK_TARGETS_X86_64)
check_cxx_symbol_exists(__aarch64__ cstddef PULLBACK_TARGETS_AARCH64)
if(PULLBACK_TARGETS_X86_64 AND NOT MSVC)
  set(usual baseline avx2 avx512)
elseif(PULLBACK_TARGETS_AARCH64 AND NOT MSVC)
  set(usual neon)
else()
  set(usual scalar)
endif()
set(sets scalar ${usual})
list(REMOVE_DUPLICATES sets)
set(scalar_flags -DPULLBACK_ONE_LANE)
# Eigen 3.4 fuses multiply-adds on NEON but does not tell its own tanh, which then stops short of 1.
set(neon_flags -DEIGEN_VECTORIZE_FMA=)
set(avx2_flags -mavx2 -mfma -mbmi)
set(avx512_flags -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mbmi -mprefer-vector-width=512)

set(PULLBACK_CPU_KERNELS "${usual}" CACHE STRING "The CPU kernel sets to compile: a list of some of ${sets}")
set(unknown ${PULLBACK_CPU_KERNELS})
list(REMOVE_ITEM unknown ${sets})
if(unknown OR NOT PULLBACK_CPU_KERNELS)
  message(FATAL_ERROR "PULLBACK_CPU_KERNELS is '${PULLBACK_CPU_KERNELS}', but must list some of ${sets}")
endif()

set(wanted ${PULLBACK_CPU_KERNELS})
if(PULLBACK_LEAN AND NOT CMAKE_CROSSCOMPILING)
  include(CheckCXXSourceRuns)
  set(CMAKE_REQUIRED_FLAGS -std=c++20)
  foreach(isa IN LISTS sets)
    if(isa IN_LIST PULLBACK_CPU_KERNELS)
      check_cxx_source_runs("#include \"${CMAKE_CURRENT_SOURCE_DIR}/cpu/processor.h\"
                             int main() { return !pullback::kernels::cpu::processor_runs(\"${isa}\"); }" PULLBACK_RUNS_${isa})
      if(PULLBACK_RUNS_${isa})
        set(wanted ${isa})
      endif()
    endif()
  endforeach()
endif()

set(compiled "")
foreach(isa IN LISTS sets)
  if(isa IN_LIST wanted)
    pullback_kernel_set(${isa} ${${isa}_flags})
    string(APPEND compiled "PULLBACK_SET(${isa})")
  endif()
endforeach()
set_source_files_properties(cpu/dense.cpp cpu/kernel_set.cpp PROPERTIES COMPILE_DEFINITIONS "PULLBACK_KERNEL_SETS=${compiled}")
