pullback_test(autodiff ON_EACH_DEVICE AT_LENGTH USES pullback::autodiff
              SOURCES custom_op_test.cpp derivatives_test.cpp explain_test.cpp grad_test.cpp gradcheck_test.cpp)
set_tests_properties(autodiff.at_length PROPERTIES LABELS "optimised;slow")
