# Each example trains, and so is a test too.
foreach(example hover maml_sine)
  add_executable(${example} ${example}.cpp)
  pullback_configure(${example})
  target_link_libraries(${example} PRIVATE pullback::pullback)
  add_test(NAME examples.${example} COMMAND ${example})
  set_tests_properties(examples.${example} PROPERTIES LABELS optimised)
endforeach()

# The agent's test builds it as a user would, against an installed tree. This target is for the linters.
add_library(custom_agent_sources OBJECT EXCLUDE_FROM_ALL custom_agent/main.cpp)
pullback_configure(custom_agent_sources)

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
add_test(NAME examples.clean COMMAND ${CMAKE_COMMAND} -E rm -rf ${prefix})
add_test(NAME examples.install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
add_test(NAME examples.custom_agent
         COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/custom_agent ${prefix}/custom_agent
                 --build-generator ${CMAKE_GENERATOR} --build-options -DCMAKE_PREFIX_PATH=${prefix}
                 -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} --test-command custom_agent)
set_tests_properties(examples.clean examples.install PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(examples.install PROPERTIES DEPENDS examples.clean)
set_tests_properties(examples.custom_agent PROPERTIES FIXTURES_REQUIRED installed)
set_tests_properties(examples.clean examples.install examples.custom_agent PROPERTIES LABELS optimised)
