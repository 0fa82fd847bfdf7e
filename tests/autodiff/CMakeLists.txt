pullback_test(autodiff USES pullback::autodiff SOURCES cases.cpp checker.cpp cases_test.cpp grad_test.cpp)
