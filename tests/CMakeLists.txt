find_package(GTest REQUIRED)
pullback_expose(tests)

# Tests are slow to optimise, and the library does their arithmetic.
function(pullback_test_objects target)
  cmake_parse_arguments(PARSE_ARGV 1 objects "" "" "SOURCES;USES")
  add_library(${target} OBJECT ${objects_SOURCES})
  pullback_configure(${target})
  target_link_libraries(${target} PUBLIC ${objects_USES} pullback_test_support)
  target_compile_options(${target} PRIVATE -O0)
endfunction()

# pullback_test(name SOURCES ... USES libraries... [DEFINES ...] [ON_EACH_KERNEL_SET] [ON_EACH_DEVICE]) builds
# pullback_<name>_test. With ON_EACH_KERNEL_SET it runs once for each instruction set, and is skipped where the
# processor lacks one. With ON_EACH_DEVICE its sources work on test::device(), and tests/cuda links them too.
function(pullback_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "ON_EACH_KERNEL_SET;ON_EACH_DEVICE" "" "SOURCES;USES;DEFINES")
  set(target pullback_${name}_test)
  pullback_test_objects(${target}_objects SOURCES ${test_SOURCES} USES ${test_USES})
  target_compile_definitions(${target}_objects PRIVATE ${test_DEFINES})
  add_executable(${target})
  target_link_libraries(${target} PRIVATE ${target}_objects ${test_USES} pullback_test_main)
  if(test_ON_EACH_DEVICE)
    set_property(GLOBAL APPEND PROPERTY PULLBACK_DEVICE_TESTS ${target}_objects)
  endif()
  if(NOT test_ON_EACH_KERNEL_SET)
    add_test(NAME ${name} COMMAND ${target})
    return()
  endif()
  get_target_property(sets pullback_kernels PULLBACK_KERNEL_SETS)
  foreach(set IN LISTS sets)
    add_test(NAME ${name}.${set} COMMAND ${target})
    set_tests_properties(${name}.${set} PROPERTIES ENVIRONMENT PULLBACK_CPU_KERNELS=${set} SKIP_RETURN_CODE 77)
  endforeach()
endfunction()

foreach(folder support kernels engine autodiff nn envs walker algos maml runs cli threads emulator cuda)
  add_subdirectory(${folder})
endforeach()
