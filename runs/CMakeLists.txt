pullback_layer(
  runs
  ABOVE algos
  SOURCES algorithms.cpp checkpoint.cpp config.cpp evaluate.cpp export_c.cpp maml_recipe.cpp memory_limit.cpp
          metrics_file.cpp presets.cpp run.cpp spdl_recipe.cpp teacher_file.cpp train.cpp)
# Debian's toml++ target links a shared library. Taking only its headers keeps programs free of that.
target_include_directories(pullback_runs SYSTEM PRIVATE $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
