# Every layer's folder is linked into one include tree, so that headers are written <pullback/engine/tensor.h>
# and the repository's root is never on an include path.
set(PULLBACK_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${PULLBACK_INCLUDE_DIR}/pullback)

function(pullback_expose name)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${name} ${PULLBACK_INCLUDE_DIR}/pullback/${name} SYMBOLIC)
endfunction()

# The settings that all of the project's own targets share.
function(pullback_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  # Position-independent, so that a host may link the static libraries into a plug-in or a Python module.
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PULLBACK_INCLUDE_DIR}>)
  # Without contraction, a result depends only on the multiply-adds that the source spells out.
  set(flags -ffp-contract=off -fno-semantic-interposition -Wall -Wextra -Wshadow -Wpedantic $<$<BOOL:${PULLBACK_WERROR}>:-Werror>)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
endfunction()

# pullback_layer(name SOURCES ... [APART sources...] [ABOVE layers...] [USES libraries...] [HEADERS_OF libraries...])
# defines pullback::name. A source that is APART stays out of unity builds, so a program can link it without its
# neighbours, and them without it. The libraries are private.
function(pullback_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;APART;ABOVE;USES;HEADERS_OF")
  list(TRANSFORM layer_ABOVE PREPEND pullback::)
  pullback_expose(${name})
  add_library(pullback_${name} ${layer_SOURCES} ${layer_APART})
  add_library(pullback::${name} ALIAS pullback_${name})
  pullback_configure(pullback_${name})
  set_source_files_properties(${layer_APART} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(pullback_${name} PUBLIC ${layer_ABOVE} PRIVATE ${layer_USES})
  foreach(library IN LISTS layer_HEADERS_OF)
    target_include_directories(pullback_${name} SYSTEM PRIVATE $<TARGET_PROPERTY:${library},INTERFACE_INCLUDE_DIRECTORIES>)
  endforeach()
endfunction()
