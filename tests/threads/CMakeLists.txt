# Also built by the "threads" preset, with ThreadSanitizer.
pullback_test(threads USES pullback::algos SOURCES threads_test.cpp)
