# libFuzzer needs Clang and a build of its own, which run.sh makes. Any other build only offers that as a test.
option(PULLBACK_FUZZ "Build the fuzzers, as tests/fuzz/run.sh does" OFF)
set(fuzzers checkpoint config graph)

foreach(name IN LISTS fuzzers)
  if(PULLBACK_FUZZ)
    add_executable(pullback_${name}_fuzzer ${name}_fuzzer.cpp)
    pullback_configure(pullback_${name}_fuzzer)
    target_link_libraries(pullback_${name}_fuzzer PRIVATE pullback::runs pullback::walker -fsanitize=fuzzer)
  else()
    add_test(NAME fuzz.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${name} 30)
    set_tests_properties(fuzz.${name} PROPERTIES LABELS slow RESOURCE_LOCK fuzz_build SKIP_RETURN_CODE 77 TIMEOUT 3600)
  endif()
endforeach()

# Only the layers that read files guide the search. The sanitizers watch them all.
if(PULLBACK_FUZZ)
  foreach(layer engine envs algos runs)
    target_compile_options(pullback_${layer} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
endif()
