pullback_test(nn ON_EACH_DEVICE USES pullback::nn SOURCES distributions_test.cpp min_gru_test.cpp mlp_test.cpp normalizer_test.cpp optimizers_test.cpp
              trust_region_test.cpp)
