pullback_layer(envs ABOVE engine SOURCES built_in.cpp envs.cpp host_batch.cpp resident_batch.cpp APART environment.cpp)
