pullback_layer(envs ABOVE engine SOURCES built_in.cpp drawings.cpp envs.cpp frame.cpp host_batch.cpp replayed.cpp resident_batch.cpp
               APART environment.cpp)
