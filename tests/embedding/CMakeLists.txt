# localedef warns of the categories that this locale leaves out, and writes it all the same.
set(locales ${CMAKE_CURRENT_BINARY_DIR}/locales)
file(MAKE_DIRECTORY ${locales})
execute_process(COMMAND localedef -c --quiet -f ./ascii -i ./commas ${locales}/commas
                WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/locale ERROR_QUIET)
if(EXISTS ${locales}/commas/LC_NUMERIC)
  set(defines LOCALES="${locales}")
endif()
pullback_test(embedding ON_EACH_KERNEL_SET USES pullback::pullback pullback_test_allocations DEFINES ${defines}
              SOURCES c_api_test.cpp graph_test.cpp guest_test.cpp policy_test.cpp)

# These run a function of a script in an empty folder, outside the checkout.
function(pullback_script_tests script labels)
  foreach(check IN LISTS ARGN)
    add_test(NAME ${script}.${check} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh ${check} ${PROJECT_BINARY_DIR})
    set_tests_properties(${script}.${check} PROPERTIES LABELS "${labels}" SKIP_RETURN_CODE 77 TIMEOUT 3600
                         ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}"
                         ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${cmake_folder})
  endforeach()
endfunction()
cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_folder)

if(PULLBACK_INSTALL)
  pullback_script_tests(installed optimised embed own_command custom_agent custom_op bench c_example pkg_config components symbols headers)
  pullback_script_tests(installed "optimised;slow" cortex_m gpu_environment)
endif()
pullback_script_tests(rebuilt "optimised;slow" subdirectory fetch_content clang_shared libcxx windows newest aarch64)
