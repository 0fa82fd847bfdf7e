# The package is pullback/, around the extension module pullback._core. A wheel installs the component "python";
# any other build can be imported with this folder's counterpart in the build tree on PYTHONPATH.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 3 CONFIG REQUIRED)

set(sources agents batches environments gradients module native_call nn own_agent ranks runs teacher tensors)
list(TRANSFORM sources REPLACE .+ binding/\\0.cpp)
nanobind_add_module(pullback_python STABLE_ABI NB_SUPPRESS_WARNINGS ${sources})
pullback_configure(pullback_python)
target_link_libraries(pullback_python PRIVATE pullback::cli pullback::walker pullback::cuda)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # Another module in the process may have its own Box2D, or its own CUDA runtime.
  target_link_options(pullback_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/pullback)
set_target_properties(pullback_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} UNITY_BUILD_BATCH_SIZE 0)
# nanobind's own files are not written for a unity build, and only pass calls on.
get_target_property(nanobind pullback_python LINK_LIBRARIES)
list(FILTER nanobind INCLUDE REGEX ^nanobind)
set_target_properties(${nanobind} PROPERTIES UNITY_BUILD OFF)
target_compile_options(${nanobind} PRIVATE -O1)

if(SKBUILD)
  install(TARGETS pullback_python LIBRARY DESTINATION pullback COMPONENT python)
else()
  file(MAKE_DIRECTORY ${package})
  file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/pullback CONFIGURE_DEPENDS pullback/*.*)
  foreach(file IN LISTS files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/pullback/${file} ${package}/${file} SYMBOLIC COPY_ON_ERROR)
  endforeach()
endif()
