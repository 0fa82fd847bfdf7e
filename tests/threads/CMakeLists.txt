# Also built by the "threads" preset, with ThreadSanitizer.
pullback_test(threads USES pullback::algos SOURCES host_threads_test.cpp threads_test.cpp)
