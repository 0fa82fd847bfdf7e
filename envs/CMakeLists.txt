pullback_layer(envs ABOVE engine SOURCES built_in.cpp environment.cpp envs.cpp host_batch.cpp resident_batch.cpp)
