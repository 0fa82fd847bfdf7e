find_package(Python REQUIRED COMPONENTS Interpreter)
add_test(NAME python COMMAND ${Python_EXECUTABLE} -m pytest -q -o cache_dir=${CMAKE_CURRENT_BINARY_DIR}/cache
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME python.examples COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples_test.sh ${Python_EXECUTABLE})
set_tests_properties(python.examples PROPERTIES LABELS slow)
# The cost has it start first.
set_tests_properties(python python.examples PROPERTIES COST 100 TIMEOUT 1800 ENVIRONMENT
  "PYTHONPATH=${PROJECT_BINARY_DIR}/python;PULLBACK_PROGRAM=$<TARGET_FILE:pullback>")

foreach(source wheel sdist git)
  add_test(NAME python.install.${source} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${Python_EXECUTABLE} ${source})
  set_tests_properties(python.install.${source} PROPERTIES LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 3600)
endforeach()
