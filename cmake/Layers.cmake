# Every layer's folder is linked into one include tree, so that headers are written <pullback/engine/tensor.h>
# and the repository's root is never on an include path.
set(PULLBACK_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${PULLBACK_INCLUDE_DIR}/pullback)

# pullback_expose(name [folder]) takes a folder for a public path that is not the layer's own.
function(pullback_expose name)
  list(APPEND ARGN ${name})
  list(GET ARGN 0 folder)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${PULLBACK_INCLUDE_DIR}/pullback/${name} SYMBOLIC)
endfunction()

# The settings that all of the project's own targets share.
function(pullback_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  # Position-independent, so that a host may link the static libraries into a plug-in or a Python module.
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PULLBACK_INCLUDE_DIR}>)
  # Without contraction, a result depends only on the multiply-adds that the source spells out.
  set(flags -ffp-contract=off -fno-semantic-interposition -Wall -Wextra -Wshadow -Wpedantic $<$<BOOL:${PULLBACK_WERROR}>:-Werror>)
  if(NOT PROJECT_IS_TOP_LEVEL)
    # A host's global flags reach these sources too, and it may have chosen no build type.
    list(PREPEND flags -fno-fast-math -fexceptions -frtti $<$<NOT:$<BOOL:${PULLBACK_WERROR}>>:-w>
                       $<$<CONFIG:>:-O2> $<$<CONFIG:>:-DNDEBUG>)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
endfunction()

# What a C linker must be told to add.
set(PULLBACK_CXX_RUNTIME ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER PULLBACK_CXX_RUNTIME INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")

# pullback::pullback is everything but the optional layers. In a static build, each layer is an archive. In a shared
# build they all go into one library, so that a host has one file to ship and each thread one copy of its state.
add_library(pullback_library INTERFACE)
add_library(pullback::pullback ALIAS pullback_library)
target_compile_features(pullback_library INTERFACE cxx_std_20)
target_link_libraries(pullback_library INTERFACE pullback::c)

# pullback_layer(name [OWN_LIBRARY] [ALL_COLD] SOURCES ...|GROUPS ... [APART sources...] [COLD sources...]
#                [ABOVE layers...] [USES libraries...] [HEADERS_OF libraries...]) defines pullback::name.
#   OWN_LIBRARY       It is a library of its own in a shared build too.
#   GROUPS            Variables that list sources. Each becomes one object, so a program links only those it uses.
#   APART             These stay out of unity builds, so that a program can link them alone, or leave them out.
#   COLD              The same, and they are optimised for size, because a program runs them seldom.
#   ALL_COLD          The whole layer is optimised for size.
#   USES, HEADERS_OF  These are private.
function(pullback_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "OWN_LIBRARY;ALL_COLD" "" "SOURCES;GROUPS;APART;COLD;ABOVE;USES;HEADERS_OF")
  list(TRANSFORM layer_ABOVE PREPEND pullback::)
  set(target pullback_${name})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  pullback_expose(${name} ${folder})
  if(BUILD_SHARED_LIBS AND NOT layer_OWN_LIBRARY)
    add_library(${target} STATIC)
    add_library(pullback::${name} ALIAS pullback_library)
  else()
    add_library(${target})
    add_library(pullback::${name} ALIAS ${target})
    target_link_libraries(${target} PUBLIC ${layer_ABOVE})
  endif()
  target_sources(${target} PRIVATE ${layer_SOURCES} ${layer_APART} ${layer_COLD})
  set_source_files_properties(${layer_APART} ${layer_COLD} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set_source_files_properties(${layer_COLD} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release,>:-Os>)
  foreach(group IN LISTS layer_GROUPS)
    target_sources(${target} PRIVATE ${${group}})
    set_source_files_properties(${${group}} PROPERTIES UNITY_GROUP ${group})
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  endforeach()
  pullback_configure(${target})
  if(layer_ALL_COLD)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release,>:-Os>)
  endif()
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} VERSION ${PROJECT_VERSION}
                                             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_link_libraries(${target} PRIVATE ${layer_USES})
  foreach(library IN LISTS layer_HEADERS_OF)
    target_include_directories(${target} SYSTEM PRIVATE $<TARGET_PROPERTY:${library},INTERFACE_INCLUDE_DIRECTORIES>)
  endforeach()
  if(NOT layer_OWN_LIBRARY)
    # A shared install has no such target, so no host should link it from a static one.
    set_target_properties(${target} PROPERTIES EXPORT_NAME detail_${name})
    set_property(GLOBAL APPEND PROPERTY PULLBACK_CORE_LAYERS ${target})
  endif()
endfunction()
