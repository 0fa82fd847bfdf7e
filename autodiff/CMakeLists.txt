set(core cotangent.cpp derivatives.cpp grad.cpp recording.cpp rules.cpp)
set(check check/blame.cpp check/compiled.cpp check/differences.cpp check/gradcheck.cpp check/probe.cpp check/search.cpp)
set(explain explain/causes.cpp explain/dot.cpp explain/explain.cpp explain/explanation.cpp explain/graph.cpp)
pullback_layer(autodiff ABOVE engine SOURCES ${core} ${check} ${explain})

# Each group is an object of its own, so that a program which only trains links only the first.
set_target_properties(pullback_autodiff PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(group IN ITEMS core check explain)
  set_source_files_properties(${${group}} PROPERTIES UNITY_GROUP ${group})
endforeach()
