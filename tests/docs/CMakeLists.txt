add_executable(options_page options_page.cpp)
pullback_configure(options_page)
target_link_libraries(options_page PRIVATE pullback::runs)
target_compile_options(options_page PRIVATE -O0)

set(page ${PROJECT_SOURCE_DIR}/docs/options.md)
add_custom_target(update_options_page COMMAND options_page > ${page} VERBATIM)
add_test(NAME docs.options_are_current COMMAND sh -c [["$0" | diff -u "$1" -]] $<TARGET_FILE:options_page> ${page})
