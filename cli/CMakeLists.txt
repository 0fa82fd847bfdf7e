# pullback::cli is the whole command line, for our program and for a user's.
pullback_layer(cli OWN_LIBRARY ABOVE runs HEADERS_OF CLI11::CLI11 nlohmann_json::nlohmann_json
               SOURCES commands.cpp inspect.cpp train.cpp APART command_line.cpp op_cases.cpp progress_line.cpp)
# CLI11 and the table of ops are slow to optimise, and need not be fast.
set_source_files_properties(command_line.cpp op_cases.cpp PROPERTIES COMPILE_OPTIONS $<$<NOT:$<BOOL:${MSVC}>>:-O0>)
target_compile_definitions(pullback_cli PRIVATE nlohmann=pullback_nlohmann CLI=pullback_CLI)

add_library(pullback_main OBJECT main.cpp)
pullback_configure(pullback_main)
target_link_libraries(pullback_main PUBLIC pullback::cli pullback::walker)
add_executable(pullback $<$<BOOL:${MINGW}>:windows/utf8.rc> $<$<BOOL:${MSVC}>:windows/utf8.manifest>)
target_link_libraries(pullback PRIVATE pullback_main pullback::cuda)
