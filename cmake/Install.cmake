# `cmake --install` provides the program, and find_package(pullback) with the target pullback::pullback.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(layers kernels engine autodiff nn envs algos runs)
foreach(layer IN LISTS layers)
  set_target_properties(pullback_${layer} PROPERTIES EXPORT_NAME ${layer})
endforeach()
list(TRANSFORM layers PREPEND pullback_)
set_target_properties(pullback_library PROPERTIES EXPORT_NAME pullback)
install(TARGETS pullback_library ${layers} EXPORT pullback INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS pullback)

# Only what pullback.h reaches is public.
foreach(header IN ITEMS
    kernels/dtype kernels/elementwise kernels/philox kernels/portable
    engine/compile engine/compile/plan engine/compile/signature engine/custom_op engine/device engine/diagnose
    engine/error engine/generator engine/named engine/ops engine/rng engine/shape engine/tensor engine/tensor_file
    engine/thread_pool engine/variable
    autodiff/derivatives autodiff/explain autodiff/grad autodiff/gradcheck
    nn/distributions nn/losses nn/mlp nn/normalizer nn/optimizers nn/schedule nn/steps nn/trust_region
    envs/built_in envs/environment envs/envs envs/frame
    algos/action_head algos/advantages algos/agent algos/ddpg algos/means algos/noise algos/options algos/policy
    algos/learner algos/loss algos/ppo algos/practice algos/replay algos/rollout algos/showcase
    algos/maml algos/maml/objective algos/maml/options algos/maml/tasks
    algos/curriculum algos/spdl algos/spdl/options algos/spdl/step algos/teacher
    runs/checkpoint runs/evaluate runs/export_c runs/guards runs/inspect runs/teacher_file runs/train
    pullback)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header}.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/pullback/${folder})
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pullback)
write_basic_package_version_file(pullbackConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT pullback NAMESPACE pullback:: FILE pullbackTargets.cmake DESTINATION ${package_folder})
install(FILES cmake/pullbackConfig.cmake ${PROJECT_BINARY_DIR}/pullbackConfigVersion.cmake DESTINATION ${package_folder})
