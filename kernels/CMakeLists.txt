pullback_layer(kernels SOURCES kernel.cpp cpu/expand.cpp cpu/indexed.cpp cpu/kernel_set.cpp cpu/map.cpp cpu/routine.cpp)

# Compiles cpu/isa/ for one instruction set. Renaming Eigen keeps each copy's symbols apart, from each other
# and from any Eigen in the host program. Without optimisation, or with LTO, shared inline functions would
# be emitted with the wrong instructions; tests/kernels/check_symbols.cmake guards against that.
function(pullback_kernel_set isa)
  set(target pullback_kernels_${isa})
  add_library(${target} OBJECT cpu/isa/entry_points.cpp cpu/isa/gemm.cpp cpu/isa/loops.cpp cpu/isa/random.cpp
                               cpu/isa/reduce.cpp)
  pullback_configure(${target})
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(${target} PRIVATE Eigen3::Eigen)
  target_compile_definitions(${target} PRIVATE PULLBACK_ISA=${isa} PULLBACK_ISA_NAME="${isa}" Eigen=Eigen_${isa})
  target_compile_options(${target} PRIVATE ${ARGN} $<IF:$<CONFIG:Debug>,-O1,-O3> -fno-lto -fwrapv -fno-math-errno -fno-trapping-math
                                           -Wno-ignored-attributes)
  # UBSan makes the unrolled loops five times slower to compile. AddressSanitizer still checks them.
  target_compile_options(${target} PRIVATE $<$<CONFIG:Debug>:-fno-sanitize=undefined>)
  # GCC 12 warns about the undefined vectors in its own AVX-512 header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>)
  target_sources(pullback_kernels PRIVATE $<TARGET_OBJECTS:${target}>)
  set_property(TARGET pullback_kernels APPEND PROPERTY PULLBACK_KERNEL_SETS ${isa})
endfunction()

pullback_kernel_set(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  pullback_kernel_set(avx2 -mavx2 -mfma)
  pullback_kernel_set(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mprefer-vector-width=512)
endif()
