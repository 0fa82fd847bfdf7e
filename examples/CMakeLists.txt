# Each example is a test too.
foreach(example hover maml_sine)
  add_executable(${example} ${example}.cpp)
  pullback_configure(${example})
  target_link_libraries(${example} PRIVATE pullback::pullback)
  add_test(NAME examples.${example} COMMAND ${example})
  set_tests_properties(examples.${example} PROPERTIES LABELS optimised)
endforeach()

add_executable(mistakes mistakes.cpp)
pullback_configure(mistakes)
target_link_libraries(mistakes PRIVATE pullback::pullback)
add_test(NAME examples.mistakes COMMAND mistakes)
set_tests_properties(examples.mistakes PROPERTIES PASS_REGULAR_EXPRESSION
  "both be stretched.*no path.*no place for log_std.*only one class.*cancel exactly.*inner gradient is a constant.*leave the graph.*ratio is not 1")

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
add_test(NAME examples.clean COMMAND ${CMAKE_COMMAND} -E rm -rf ${prefix})
add_test(NAME examples.install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
set_tests_properties(examples.clean examples.install PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(examples.install PROPERTIES DEPENDS examples.clean)
set_tests_properties(examples.clean examples.install PROPERTIES LABELS optimised)

# These tests build their example as a user would, against an installed tree. The targets are for the linters.
foreach(example IN ITEMS custom_agent custom_op)
  add_library(${example}_sources OBJECT EXCLUDE_FROM_ALL ${example}/main.cpp)
  pullback_configure(${example}_sources)
  add_test(NAME examples.${example}
           COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/${example} ${prefix}/${example}
                   --build-generator ${CMAKE_GENERATOR} --build-options -DCMAKE_PREFIX_PATH=${prefix}
                   -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} --test-command ${example})
  set_tests_properties(examples.${example} PROPERTIES FIXTURES_REQUIRED installed LABELS optimised)
endforeach()
