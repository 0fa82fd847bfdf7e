include(report/Page.cmake)
set(training evaluation.cpp files/best_policy.cpp files/metrics_file.cpp files/run_state.cpp guards.cpp save_schedule.cpp
             score_record.cpp statistics.cpp train.cpp)
set(reporting report/animation.cpp report/curves.cpp report/details.cpp report/groups.cpp report/json.cpp report/page.cpp
              report/reporter.cpp report/summary.cpp)
set(hosted config/hosted_agent.cpp config/option_text.cpp)
set(configured config/config.cpp config/presets.cpp outside.cpp report/report.cpp run.cpp seeds.cpp)
pullback_layer(
  runs ALL_COLD
  ABOVE algos
  HEADERS_OF nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus
  GROUPS training reporting hosted configured
  APART agent_file.cpp export.cpp export_c.cpp folder.cpp inspect.cpp ${CMAKE_CURRENT_BINARY_DIR}/page_template.cpp
        files/checkpoint.cpp files/fit.cpp files/migration.cpp files/policy_weights.cpp)
# Renamed for the same reason as engine's JSON parser.
target_compile_definitions(pullback_runs PRIVATE nlohmann=pullback_nlohmann toml=pullback_toml)
