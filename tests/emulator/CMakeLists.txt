# Runs CUDA sources on the host. include/emulator.h says what that proves.
add_library(pullback_emulator SHARED block.cpp driver.cpp fiber.cpp launch.cpp memory.cpp noise.cpp pipeline.cpp
                                     runtime.cpp shared_memory.cpp streams.cpp watch.cpp work.cpp)
target_include_directories(pullback_emulator PUBLIC include)
# Kernels say `#pragma unroll`, and read floats as float4.
target_compile_options(pullback_emulator INTERFACE -Wno-unknown-pragmas -fno-strict-aliasing)
target_link_libraries(pullback_emulator PRIVATE ${CMAKE_DL_LIBS})
foreach(function exp log log1p pow tanh sin cos)
  target_link_options(pullback_emulator INTERFACE LINKER:--wrap=${function},--wrap=${function}f)
endforeach()

# The emulator sees the loads and stores of sources that have these flags. A real sanitizer would claim the same hooks.
set(flags "")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_DEBUG}" MATCHES -fsanitize)
  set(flags -fsanitize=thread -U__SANITIZE_THREAD__ -fno-plt --param=tsan-instrument-func-entry-exit=0 --param=tsan-distinguish-volatile=1)
  target_compile_definitions(pullback_emulator PUBLIC PULLBACK_WATCH)
endif()
set(PULLBACK_WATCH_FLAGS ${flags} PARENT_SCOPE)
set_source_files_properties(race_test.cpp PROPERTIES COMPILE_OPTIONS "${flags}" SKIP_UNITY_BUILD_INCLUSION ON)

add_library(pullback_emulated_cublas SHARED cublas.cpp)
target_link_libraries(pullback_emulated_cublas PUBLIC pullback_emulator)

foreach(target pullback_emulator pullback_emulated_cublas)
  pullback_configure(${target})
  # Whole test suites pass through these loops, in debug builds too.
  target_compile_options(${target} PRIVATE -O2 -ftree-vectorize -fno-semantic-interposition)
endforeach()

pullback_test(emulator SOURCES cublas_test.cpp fault_test.cpp kernel_test.cpp race_test.cpp runtime_test.cpp
              USES pullback_emulated_cublas)
