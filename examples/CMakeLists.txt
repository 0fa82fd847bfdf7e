# Each example is a test too.
foreach(example hover maml_sine)
  add_executable(${example} ${example}.cpp)
  pullback_configure(${example})
  target_link_libraries(${example} PRIVATE pullback::pullback)
  add_test(NAME examples.${example} COMMAND ${example})
  set_tests_properties(examples.${example} PROPERTIES LABELS optimised)
endforeach()

find_library(PULLBACK_MUJOCO mujoco)
if(PULLBACK_MUJOCO)
  add_executable(arm mujoco/main.cpp)
  pullback_configure(arm)
  target_link_libraries(arm PRIVATE pullback::pullback ${PULLBACK_MUJOCO})
  add_test(NAME examples.mujoco COMMAND arm ${CMAKE_CURRENT_SOURCE_DIR}/mujoco/arm.xml)
  set_tests_properties(examples.mujoco PROPERTIES LABELS optimised)
endif()

add_executable(mistakes mistakes.cpp)
pullback_configure(mistakes)
target_link_libraries(mistakes PRIVATE pullback::pullback)
add_test(NAME examples.mistakes COMMAND mistakes)
set_tests_properties(examples.mistakes PROPERTIES PASS_REGULAR_EXPRESSION
  "both be stretched.*no path.*no place for log_std.*only one class.*cancel exactly.*inner gradient is a constant.*leave the graph.*ratio is not 1")

# tests/embedding builds these as a user would, against an installed tree. The targets are for the linters.
foreach(example IN ITEMS custom_agent/main custom_op/main embed/main embed/play own_command/main)
  string(REPLACE / _ target ${example}_sources)
  add_library(${target} OBJECT EXCLUDE_FROM_ALL ${example}.cpp)
  pullback_configure(${target})
endforeach()
