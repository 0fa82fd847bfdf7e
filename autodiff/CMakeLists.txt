set(core cotangent.cpp derivatives.cpp grad.cpp recording.cpp rules.cpp)
set(check check/blame.cpp check/compiled.cpp check/differences.cpp check/gradcheck.cpp check/probe.cpp check/search.cpp)
set(explain explain/causes.cpp explain/dot.cpp explain/explain.cpp explain/explanation.cpp explain/graph.cpp)
pullback_layer(autodiff ABOVE engine GROUPS core check explain)
