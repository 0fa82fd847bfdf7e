pullback_layer(envs ABOVE engine
               SOURCES built_in.cpp envs.cpp frame.cpp classic/drawings.cpp
                       batch/host_batch.cpp batch/replayed.cpp batch/resident_batch.cpp support/addresses.cpp
                       support/tasks.cpp
               APART environment.cpp)
