# A user's project, as it was written for 0.1. COMPONENTS lists those that pullback was built with.
cmake_minimum_required(VERSION 3.25)
project(promises LANGUAGES C CXX)
enable_testing()

find_package(pullback 0.1 REQUIRED COMPONENTS ${COMPONENTS})
find_package(GTest REQUIRED)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)

add_executable(library_test agents_test.cpp components_test.cpp environments_test.cpp gradients_test.cpp
                            networks_test.cpp options_test.cpp tasks_test.cpp tensors_test.cpp)
set_target_properties(library_test PROPERTIES UNITY_BUILD ON)
target_link_libraries(library_test PRIVATE pullback::pullback GTest::gtest_main)
foreach(component IN LISTS COMPONENTS)
  string(TOUPPER HAS_${component} definition)
  target_compile_definitions(library_test PRIVATE ${definition})
  target_link_libraries(library_test PRIVATE pullback::${component})
endforeach()
if(MPI_CXX_FOUND)
  target_compile_definitions(library_test PRIVATE HAS_MPI)
  target_link_libraries(library_test PRIVATE MPI::MPI_CXX)
endif()

add_executable(act_only act_only.cpp)
target_link_libraries(act_only PRIVATE pullback::pullback)

add_executable(c_host c_host.c)
set_target_properties(c_host PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(c_host PRIVATE -pedantic-errors -Werror=incompatible-pointer-types)
target_link_libraries(c_host PRIVATE pullback::c)

# They write in the build folder, and may change this copy of the stored data.
file(COPY stored DESTINATION .)
foreach(program IN ITEMS library_test act_only c_host)
  add_test(NAME ${program} COMMAND ${program})
endforeach()
