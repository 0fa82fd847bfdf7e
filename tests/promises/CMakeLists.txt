# A numbered folder pins what that release promised. Never edit it once the release is out.
set(releases 0.1 0.2)

if(PULLBACK_INSTALL)
  cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_folder)
  set(components "")
  foreach(component cuda walker)
    string(TOUPPER PULLBACK_HAS_${component} was_built)
    if(${was_built})
      list(APPEND components ${component})
    endif()
  endforeach()
  foreach(release IN LISTS releases)
    add_test(NAME promises.${release}.programs
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/programs.sh ${release} ${PROJECT_BINARY_DIR} ${components})
    set_tests_properties(promises.${release}.programs PROPERTIES LABELS optimised TIMEOUT 900
                         ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}"
                         ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${cmake_folder})
  endforeach()
endif()

# programs.sh builds these as a user would. The target is for the linters.
file(GLOB sources 0.*/*.cpp)
add_library(promised_sources OBJECT EXCLUDE_FROM_ALL ${sources})
pullback_configure(promised_sources)

if(NOT PULLBACK_PYTHON)
  return()
endif()
find_package(Python REQUIRED COMPONENTS Interpreter)
set(python ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}
           PULLBACK_PROGRAM=$<TARGET_FILE:pullback> PULLBACK_HAS_WALKER=$<BOOL:${PULLBACK_HAS_WALKER}> ${Python_EXECUTABLE} -B)
add_test(NAME promises.python COMMAND ${python} -m pytest -q --import-mode=importlib ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(promises.python PROPERTIES LABELS optimised TIMEOUT 900)

add_executable(record_own_curriculum EXCLUDE_FROM_ALL record_own_curriculum.cpp)
pullback_configure(record_own_curriculum)
target_link_libraries(record_own_curriculum PRIVATE pullback::pullback)
add_custom_target(record_promises COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/record.py $<TARGET_FILE:record_own_curriculum>
                  DEPENDS pullback pullback_python record_own_curriculum VERBATIM)
