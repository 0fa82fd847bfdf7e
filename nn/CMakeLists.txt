pullback_layer(nn ALL_COLD ABOVE autodiff APART full_gaussian.cpp trust_region.cpp
               SOURCES activations.cpp distributions.cpp losses.cpp min_gru.cpp mlp.cpp network.cpp normalizer.cpp optimizers.cpp
                       schedule.cpp steps.cpp)
