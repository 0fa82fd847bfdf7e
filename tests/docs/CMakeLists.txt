add_executable(options_page options_page.cpp)
pullback_configure(options_page)
target_link_libraries(options_page PRIVATE pullback::runs)
target_compile_options(options_page PRIVATE -O0)

set(page ${PROJECT_SOURCE_DIR}/docs/options.md)
add_custom_target(update_options_page COMMAND options_page > ${page} VERBATIM)
add_test(NAME docs.options_are_current COMMAND sh -c [["$0" | diff -u "$1" -]] $<TARGET_FILE:options_page> ${page})

# The rest tests the pages' snippets. They use nothing that other tests do not take through the sanitizers.
find_program(PULLBACK_PYTHON3 python3)
if(CMAKE_BUILD_TYPE STREQUAL Debug OR CMAKE_CROSSCOMPILING OR NOT PULLBACK_PYTHON3)
  return()
endif()

# This is done while configuring, because the linters read cpp_test.cpp and build nothing.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages} extract.py pages.py)
execute_process(COMMAND ${PULLBACK_PYTHON3} -B extract.py ${CMAKE_CURRENT_BINARY_DIR}/snippets
                WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)

function(pullback_docs_test name)
  add_test(NAME docs.${name} COMMAND ${ARGN})
  set_tests_properties(docs.${name} PROPERTIES LABELS optimised TIMEOUT 600
                       ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endfunction()

pullback_test_objects(pullback_docs_test_objects SOURCES cpp_test.cpp USES pullback::pullback)
target_include_directories(pullback_docs_test_objects PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/snippets)
add_executable(pullback_docs_test)
target_link_libraries(pullback_docs_test PRIVATE pullback_docs_test_objects pullback_test_main)
pullback_docs_test(cpp pullback_docs_test --gtest_filter=-UnderMpirun.*)

if(TARGET pullback_mpi)
  target_link_libraries(pullback_docs_test_objects PUBLIC MPI::MPI_CXX)
  target_compile_definitions(pullback_docs_test_objects PRIVATE WITH_MPI)
  execute_process(COMMAND mpirun --version OUTPUT_VARIABLE launcher ERROR_QUIET)
  if(launcher MATCHES "Open MPI")
    pullback_docs_test(cpp.mpi ${PROJECT_SOURCE_DIR}/tests/ranks/mpirun.sh -n 2 $<TARGET_FILE:pullback_docs_test>
                       --gtest_filter=UnderMpirun.*)
  endif()
endif()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
pullback_docs_test(pages ${PULLBACK_PYTHON3} -B ${here}/pages_test.py)
pullback_docs_test(shell ${PULLBACK_PYTHON3} -B ${here}/shell_test.py ${PROJECT_BINARY_DIR})
if(PULLBACK_INSTALL)
  pullback_docs_test(host ${PULLBACK_PYTHON3} -B ${here}/host_test.py ${PROJECT_BINARY_DIR} ${CMAKE_COMMAND})
endif()
if(PULLBACK_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  pullback_docs_test(python ${Python_EXECUTABLE} -B ${here}/python_test.py --buffer)
  set_property(TEST docs.python APPEND PROPERTY ENVIRONMENT
               PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/python:${here})
endif()
