include(report/Page.cmake)

set(training best_policy.cpp evaluate.cpp export_c.cpp guards.cpp metrics_file.cpp statistics.cpp teacher_file.cpp train.cpp)
set(reporting report/curves.cpp report/exhibits.cpp report/film.cpp report/groups.cpp report/json.cpp report/page.cpp
              report/reporter.cpp report/summary.cpp)
set(configured algorithms.cpp config.cpp maml_recipe.cpp memory_limit.cpp presets.cpp report/report.cpp run.cpp seeds.cpp
               spdl_recipe.cpp)
pullback_layer(
  runs
  ABOVE algos
  HEADERS_OF nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus
  GROUPS training reporting configured
  APART checkpoint.cpp inspect.cpp op_cases.cpp policy_file/read.cpp policy_file/write.cpp
        ${CMAKE_CURRENT_BINARY_DIR}/page_template.cpp)
# The table is slow to optimise, and need not be fast.
set_source_files_properties(op_cases.cpp PROPERTIES COMPILE_OPTIONS -O0)
# Renamed for the same reason as engine's JSON parser.
target_compile_definitions(pullback_runs PRIVATE nlohmann=pullback_nlohmann toml=pullback_toml)
