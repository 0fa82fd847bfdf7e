pullback_layer(
  runs
  ABOVE algos
  SOURCES algorithms.cpp checkpoint.cpp config.cpp evaluate.cpp export_c.cpp guards.cpp inspect.cpp
          maml_recipe.cpp memory_limit.cpp metrics_file.cpp op_cases.cpp presets.cpp run.cpp seeds.cpp spdl_recipe.cpp
          statistics.cpp teacher_file.cpp train.cpp)
# As objects of their own, these stay out of programs that only train. The table is slow to optimise, and need not be fast.
set_source_files_properties(inspect.cpp op_cases.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(op_cases.cpp PROPERTIES COMPILE_OPTIONS -O0)
# Debian's toml++ target links a shared library. Taking only its headers keeps programs free of that.
target_include_directories(pullback_runs SYSTEM PRIVATE $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
