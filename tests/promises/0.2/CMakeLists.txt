# A user's project, as it was written for 0.2, of what was new in it.
cmake_minimum_required(VERSION 3.25)
project(promises LANGUAGES CXX)
enable_testing()

find_package(pullback 0.2 REQUIRED COMPONENTS cli ${COMPONENTS})
find_package(GTest REQUIRED)

add_executable(additions_test additions_test.cpp)
target_link_libraries(additions_test PRIVATE pullback::pullback pullback::cli GTest::gtest_main)

# It writes in the build folder, and may change this copy of the stored data.
file(COPY stored DESTINATION .)
add_test(NAME additions_test COMMAND additions_test)
