pullback_layer(
  runs
  ABOVE algos
  HEADERS_OF tomlplusplus::tomlplusplus
  SOURCES algorithms.cpp best_policy.cpp config.cpp evaluate.cpp export_c.cpp guards.cpp
          maml_recipe.cpp memory_limit.cpp metrics_file.cpp presets.cpp run.cpp seeds.cpp spdl_recipe.cpp
          statistics.cpp teacher_file.cpp train.cpp
  APART checkpoint.cpp inspect.cpp op_cases.cpp policy_file/read.cpp policy_file/write.cpp)
# The table is slow to optimise, and need not be fast.
set_source_files_properties(op_cases.cpp PROPERTIES COMPILE_OPTIONS -O0)
# Renamed for the same reason as engine's JSON parser.
target_compile_definitions(pullback_runs PRIVATE toml=pullback_toml)
add_subdirectory(report)
