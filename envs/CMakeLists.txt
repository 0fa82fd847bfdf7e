pullback_layer(envs ABOVE engine HEADERS_OF nlohmann_json::nlohmann_json
               APART built_in.cpp
               SOURCES envs.cpp frame.cpp classic/drawings.cpp
                       batch/host_batch.cpp batch/replayed.cpp batch/resident_batch.cpp batch/stand_in.cpp
                       support/addresses.cpp
                       support/tasks.cpp
               COLD tensor/quadrotor.cpp tensor/simulator.cpp tensor/swing_up.cpp tensor/tensor_batch.cpp tensor/tensor_row.cpp
                    space.cpp support/read_spaces.cpp support/write_spaces.cpp)
# Renamed for the same reason as engine's JSON parser.
target_compile_definitions(pullback_envs PRIVATE nlohmann=pullback_nlohmann)
