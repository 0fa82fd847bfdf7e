pullback_expose(cli)
add_executable(pullback commands.cpp main.cpp progress_line.cpp)
pullback_configure(pullback)
target_compile_definitions(pullback PRIVATE PULLBACK_VERSION="${PROJECT_VERSION}")
target_link_libraries(pullback PRIVATE pullback::runs CLI11::CLI11 nlohmann_json::nlohmann_json)
# CLI11 is slow to compile, and parsing flags need not be fast.
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
