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
  target_sources(${target} PRIVATE ${layer_SOURCES} ${layer_APART})
  set_source_files_properties(${layer_APART} ${layer_COLD} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  if(layer_COLD)
    add_library(${target}_cold OBJECT ${layer_COLD})
    pullback_configure(${target}_cold)
    pullback_make_cold(${target}_cold)
    target_compile_definitions(${target}_cold PRIVATE $<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>)
    target_link_libraries(${target}_cold PRIVATE ${layer_HEADERS_OF})
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}_cold>)
  endif()
  foreach(group IN LISTS layer_GROUPS)
    target_sources(${target} PRIVATE ${${group}})
    set_source_files_properties(${${group}} PROPERTIES UNITY_GROUP ${group})
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  endforeach()
  pullback_configure(${target})
  if(layer_ALL_COLD)
    pullback_make_cold(${target})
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
