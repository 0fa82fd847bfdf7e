pullback_layer(autodiff ABOVE engine SOURCES cotangent.cpp grad.cpp rules.cpp)
