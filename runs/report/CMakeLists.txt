# Puts the style and the scripts into web/page.html, where it links them, and writes that as a C++ string.
file(READ web/page.html page)
string(REGEX MATCHALL "[a-z]+\\.(css|js)" parts "${page}")
foreach(part IN LISTS parts ITEMS page.html)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS web/${part})
  file(READ web/${part} content)
  string(REPLACE "<link rel=\"stylesheet\" href=\"${part}\">" "<style>\n${content}</style>" page "${page}")
  string(REPLACE "<script src=\"${part}\"></script>" "<script>\n${content}</script>" page "${page}")
endforeach()
configure_file(page_template.cpp.in page_template.cpp @ONLY)

# Part of pullback::runs, but a unity batch of its own, so that the JSON library is compiled once. That is slow to
# optimise, and a page needs little of it. report.cpp reads configs, which a program that only trains need not link.
set(apart report.cpp ${CMAKE_CURRENT_BINARY_DIR}/page_template.cpp)
add_library(pullback_report OBJECT curves.cpp exhibits.cpp film.cpp groups.cpp json.cpp page.cpp reporter.cpp summary.cpp ${apart})
set_source_files_properties(${apart} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
pullback_configure(pullback_report)
target_link_libraries(pullback_report PRIVATE pullback::algos nlohmann_json::nlohmann_json)
target_compile_definitions(pullback_report PRIVATE nlohmann=pullback_nlohmann)
target_compile_options(pullback_report PRIVATE $<$<CONFIG:Release>:-Os>)
target_sources(pullback_runs PRIVATE $<TARGET_OBJECTS:pullback_report>)
