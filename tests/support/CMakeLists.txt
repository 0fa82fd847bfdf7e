add_library(pullback_test_support STATIC expect.cpp)
pullback_configure(pullback_test_support)
target_link_libraries(pullback_test_support PUBLIC pullback::engine GTest::gtest)

add_library(pullback_test_main STATIC main.cpp)
pullback_configure(pullback_test_main)
target_link_libraries(pullback_test_main PUBLIC pullback_test_support)

# Replaces operator new in the programs that link it.
add_library(pullback_test_allocations OBJECT allocations.cpp)
pullback_configure(pullback_test_allocations)
