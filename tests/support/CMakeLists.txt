add_library(pullback_test_support STATIC expect.cpp)
pullback_configure(pullback_test_support)
target_link_libraries(pullback_test_support PUBLIC pullback::engine GTest::gtest)

# A program that defines test::device() itself takes nothing from cpu_device.cpp.
add_library(pullback_test_main STATIC cpu_device.cpp main.cpp)
set_target_properties(pullback_test_main PROPERTIES UNITY_BUILD OFF)
pullback_configure(pullback_test_main)
target_link_libraries(pullback_test_main PUBLIC pullback_test_support)

# Replaces operator new in the programs that link it.
add_library(pullback_test_allocations OBJECT allocations.cpp)
pullback_configure(pullback_test_allocations)
