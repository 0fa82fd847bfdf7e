pullback_expose(cli)
add_library(pullback_cli OBJECT commands.cpp inspect.cpp program.cpp train.cpp)
pullback_configure(pullback_cli)
target_link_libraries(pullback_cli PUBLIC pullback_progress_line pullback::runs pullback::walker
                                   PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
# CLI11 is slow to compile, and parsing flags need not be fast.
set_source_files_properties(program.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)

add_executable(pullback main.cpp)
pullback_configure(pullback)
target_link_libraries(pullback PRIVATE pullback_cli pullback::cuda)
