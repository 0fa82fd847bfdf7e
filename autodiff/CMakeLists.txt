pullback_layer(autodiff ABOVE engine SOURCES grad.cpp rules.cpp)
