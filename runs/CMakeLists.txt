include(report/Page.cmake)

set(training evaluate.cpp files/best_policy.cpp files/ledger.cpp files/metrics_file.cpp guards.cpp
             save_schedule.cpp score_record.cpp statistics.cpp train.cpp)
set(teaching files/npy.cpp teacher_file.cpp)
set(reporting report/curves.cpp report/exhibits.cpp report/film.cpp report/groups.cpp report/json.cpp report/page.cpp
              report/reporter.cpp report/summary.cpp)
set(hosted recipes/agent_recipe.cpp recipes/hosted_agent.cpp recipes/option_text.cpp)
set(configured recipes/algorithms.cpp recipes/config.cpp recipes/maml_recipe.cpp recipes/presets.cpp
               recipes/spdl_recipe.cpp report/report.cpp run.cpp seeds.cpp)
pullback_layer(
  runs
  ABOVE algos
  HEADERS_OF nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus
  GROUPS training teaching reporting hosted configured
  APART export_c.cpp files/checkpoint.cpp files/read_policy.cpp files/write_policy.cpp folder.cpp inspect.cpp op_cases.cpp
        recipes/memory_limit.cpp ${CMAKE_CURRENT_BINARY_DIR}/page_template.cpp)
# The table is slow to optimise, and need not be fast.
set_source_files_properties(op_cases.cpp PROPERTIES COMPILE_OPTIONS -O0)
# Renamed for the same reason as engine's JSON parser.
target_compile_definitions(pullback_runs PRIVATE nlohmann=pullback_nlohmann toml=pullback_toml)

# The library never prints, so this is a target of its own, for the program and the Python module.
if(PULLBACK_CLI OR PULLBACK_PYTHON)
  add_library(pullback_progress_line STATIC progress_line.cpp)
  pullback_configure(pullback_progress_line)
  target_link_libraries(pullback_progress_line PRIVATE pullback::runs)
endif()
