# `cmake --install` provides the program, find_package(pullback) and a pkg-config file, in a tree that may be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pullback)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(origin $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)

# Each component has a file of its own, so that only those who ask for CUDA need its toolkit.
function(pullback_install_component name)
  cmake_parse_arguments(PARSE_ARGV 1 component "" "" AS)
  install(TARGETS ${component_UNPARSED_ARGUMENTS} EXPORT pullback-${name} ${component_AS} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT pullback-${name} NAMESPACE pullback:: DESTINATION ${package_folder})
endfunction()

set(archives "")
if(NOT BUILD_SHARED_LIBS)
  get_property(archives GLOBAL PROPERTY PULLBACK_CORE_LAYERS)
endif()
set_target_properties(pullback_library PROPERTIES EXPORT_NAME pullback)
pullback_install_component(core pullback_library pullback_c ${archives})
pullback_install_component(cuda pullback_cuda)
pullback_install_component(walker pullback_walker)
set_target_properties(pullback_cuda pullback_walker PROPERTIES INSTALL_RPATH ${origin})
if(PULLBACK_CLI)
  pullback_install_component(cli pullback_cli)
  pullback_install_headers(cli/command_line.h)
  set_target_properties(pullback_cli PROPERTIES INSTALL_RPATH ${origin})
  install(TARGETS pullback)
  add_dependencies(pullback pullback_c)  # So that building the program is enough to install
  if(BUILD_SHARED_LIBS)
    set_target_properties(pullback PROPERTIES INSTALL_RPATH ${origin}/${bin_to_lib})
  endif()
endif()
if(PULLBACK_BENCHMARKS)
  pullback_install_component(bench pullback_benchmarks pullback_bench_harness AS OPTIONAL)
  pullback_install_headers(bench/harness/checks.h bench/harness/launch.h bench/harness/product.h bench/harness/target.h
                           bench/rows/rows.h bench/rows/shapes.h)
endif()
if(PULLBACK_LEAN)
  install(CODE [[message(WARNING "This build has no CUDA, and kernels only for this processor. ./dev run list builds the rest.")]])
endif()
if(TARGET pullback_mpi)
  install(TARGETS pullback_mpi OPTIONAL)
  # A cluster's MPI is seldom where the loader looks.
  set_target_properties(pullback_mpi PROPERTIES INSTALL_RPATH ${origin}/${bin_to_lib} INSTALL_RPATH_USE_LINK_PATH ON)
endif()

# Only what the include paths of docs/promises.md reach is installed.
set(headers
    kernels/dtype kernels/error kernels/philox kernels/portable
    engine/compile engine/compile/plan engine/compile/signature engine/custom_op engine/device
    engine/generator engine/named engine/ops engine/profile engine/ranks engine/rng engine/shape engine/shards engine/tensor
    engine/tensor_file engine/thread_pool engine/variable
    autodiff/derivatives autodiff/explain autodiff/grad autodiff/gradcheck
    nn/activations nn/distributions nn/full_gaussian nn/layer_norm nn/losses nn/min_gru nn/mlp nn/network nn/normalizer
    nn/optimizers nn/schedule nn/steps nn/trust_region
    envs/any_environment envs/built_in envs/environment envs/envs envs/frame envs/space
    envs/tensor_env envs/tensor/quadrotor envs/tensor/swing_up
    algos/action_head algos/advantages algos/agent algos/algorithm algos/buffer algos/collect algos/ddpg algos/encoder
    algos/evaluate algos/host_loop algos/learner algos/loss algos/means algos/noise algos/off_policy algos/options algos/sac algos/policy algos/ppo
    algos/registry algos/replay algos/rollout algos/shac algos/vision algos/policy/import
    algos/maml algos/maml/objective algos/maml/options algos/maml/tasks
    algos/curriculum algos/spdl algos/spdl/options algos/spdl/step algos/spdl/weights_file algos/teacher
    runs/agent_file runs/config/presets runs/export runs/export_c runs/guards runs/inspect runs/report/report runs/train
    walker/walker
    c/api mpi/communicator pullback)
list(TRANSFORM headers APPEND .h)
pullback_install_headers(${headers})
if(PULLBACK_HAS_CUDA OR PULLBACK_BENCHMARKS)
  pullback_install_headers(kernels/elementwise.h kernels/kernel.h kernels/scalar_math.h kernels/with_type.h)
endif()
# And what a user's environment needs to run on a GPU.
if(PULLBACK_HAS_CUDA)
  pullback_install_headers(
    envs/on_device.cuh envs/batch/episode.h envs/batch/packed_row.h kernels/cuda/block_program.cuh
    kernels/cuda/block_program.h kernels/cuda/block_tasks.cuh kernels/cuda/job.cuh kernels/cuda/launch.cuh
    kernels/cuda/map.cuh kernels/cuda/map_code.h kernels/cuda/move.cuh kernels/cuda/routine.h)
endif()
install(FILES ${PULLBACK_INCLUDE_DIR}/pullback/version.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/pullback)

set(PULLBACK_CUDA_NEEDS "CUDAToolkit ${CUDAToolkit_VERSION_MAJOR}")
if(BUILD_SHARED_LIBS)  # Then each has linked what it needs.
  set(PULLBACK_CUDA_NEEDS "")
  set(PULLBACK_WALKER_NEEDS "")
endif()
write_basic_package_version_file(pullbackConfigVersion.cmake COMPATIBILITY SameMajorVersion)
configure_file(cmake/pullbackConfig.cmake.in pullbackConfig.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/pullbackConfig.cmake ${PROJECT_BINARY_DIR}/pullbackConfigVersion.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(libraries pullback)
if(NOT BUILD_SHARED_LIBS)
  list(REVERSE archives)
  set(libraries pullback_c ${archives} ${PULLBACK_CXX_RUNTIME} pthread)
endif()
list(JOIN libraries " -l" libraries)
configure_file(cmake/pullback.pc.in pullback.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/pullback.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
