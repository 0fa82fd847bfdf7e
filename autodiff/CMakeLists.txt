pullback_layer(autodiff ABOVE engine SOURCES cotangent.cpp derivatives.cpp grad.cpp rules.cpp)
