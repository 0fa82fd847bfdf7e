pullback_test(autodiff ON_EACH_DEVICE USES pullback::autodiff SOURCES cases.cpp checker.cpp cases_test.cpp derivatives_test.cpp grad_test.cpp)
