pullback_test_objects(pullback_threaded_plans USES pullback::nn SOURCES plans_test.cpp ../engine/random_program.cpp)

# Also built by the "threads" preset, with ThreadSanitizer.
pullback_test(threads USES pullback::algos pullback_threaded_plans SOURCES host_threads_test.cpp threads_test.cpp)

pullback_test(schedule ON_EACH_KERNEL_SET USES pullback::nn pullback_threaded_plans
              SOURCES schedule_test.cpp shuffled_device.cpp)
get_target_property(sets pullback_kernels PULLBACK_KERNEL_SETS)
list(TRANSFORM sets PREPEND schedule.)
set_tests_properties(${sets} PROPERTIES LABELS optimised)
