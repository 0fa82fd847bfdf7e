# Headers are written <pullback/engine/tensor.h>, and the repository's root is never on an include path. So each has a
# file of one line in an include tree, which leads to it. Links would do, but Windows seldom allows them.
set(PULLBACK_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)

# pullback_expose(name [path]) puts a header, or those of a folder, in that tree. The path is the name by default.
function(pullback_expose name)
  list(APPEND ARGN ${name})
  list(GET ARGN 0 path)
  set(source ${PROJECT_SOURCE_DIR}/${path})
  set(exposed ${PULLBACK_INCLUDE_DIR}/pullback/${name})
  set_property(GLOBAL PROPERTY PULLBACK_SOURCE_OF_${name} ${source})
  if(IS_SYMLINK ${exposed})  # In a build folder of 0.1.0. Writing through it would overwrite the sources.
    file(REMOVE ${exposed})
  endif()
  set(headers ${source})
  if(IS_DIRECTORY ${source})
    file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${source}/*.h ${source}/*.cuh ${source}/*.inc)
  endif()
  foreach(header IN LISTS headers)
    string(REPLACE ${source} ${exposed} forwarder ${header})
    file(CONFIGURE OUTPUT ${forwarder} CONTENT "#include \"@header@\"\n" @ONLY)
  endforeach()
endfunction()

# pullback_install_headers(engine/tensor.h ...) takes them as they are included.
function(pullback_install_headers)
  foreach(header IN LISTS ARGN)
    string(REGEX MATCH "^([^/]+)(.*)" header ${header})
    get_property(source GLOBAL PROPERTY PULLBACK_SOURCE_OF_${CMAKE_MATCH_1})
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${source}${CMAKE_MATCH_2} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/pullback/${folder})
  endforeach()
endfunction()
