pullback_layer(nn ABOVE autodiff SOURCES distributions.cpp full_gaussian.cpp losses.cpp mlp.cpp normalizer.cpp optimizers.cpp
               schedule.cpp steps.cpp trust_region.cpp)
