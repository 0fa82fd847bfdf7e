find_package(GTest REQUIRED)
pullback_expose(tests)

# pullback_test(name SOURCES ... USES libraries... [ON_EACH_KERNEL_SET]) builds pullback_<name>_test.
# With ON_EACH_KERNEL_SET it runs once for each instruction set, and is skipped where the processor lacks one.
function(pullback_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "ON_EACH_KERNEL_SET" "" "SOURCES;USES")
  set(target pullback_${name}_test)
  add_executable(${target} ${test_SOURCES})
  pullback_configure(${target})
  target_link_libraries(${target} PRIVATE ${test_USES} pullback_test_main)
  # Tests are slow to optimise, and the library does their arithmetic.
  target_compile_options(${target} PRIVATE -O0)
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

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
list(TRANSFORM folders REPLACE "/CMakeLists.txt$" "")
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
