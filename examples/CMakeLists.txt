# Each example trains, and so is a test too.
function(pullback_example name source)
  add_executable(${name} ${source})
  pullback_configure(${name})
  target_link_libraries(${name} PRIVATE pullback::pullback)
  add_test(NAME examples.${name} COMMAND ${name})
  set_tests_properties(examples.${name} PROPERTIES LABELS optimised)
endfunction()

pullback_example(hover hover.cpp)
pullback_example(custom_agent custom_agent/main.cpp)
