# pullback::c is the C API. It asks nothing of a host's C++ compiler, and the host need not have one.
pullback_layer(c OWN_LIBRARY SOURCES agent.cpp config.cpp APART boundary.cpp policy.cpp)
set_target_properties(pullback_c PROPERTIES INTERFACE_COMPILE_FEATURES "")
# MinGW checks formats against Microsoft's old printf, though C++ gets a standard one.
target_compile_options(pullback_c PRIVATE $<$<BOOL:${MINGW}>:-Wno-format>)

if(BUILD_SHARED_LIBS)
  # As the top layer, it is the one shared library.
  get_property(layers GLOBAL PROPERTY PULLBACK_CORE_LAYERS)
  target_link_libraries(pullback_c PRIVATE "$<BUILD_INTERFACE:$<LINK_LIBRARY:WHOLE_ARCHIVE,${layers}>>")
  set_target_properties(pullback_c PROPERTIES OUTPUT_NAME pullback)
else()
  target_link_libraries(pullback_c PRIVATE pullback::runs)
  target_link_libraries(pullback_library INTERFACE pullback::runs)
  foreach(library IN LISTS PULLBACK_CXX_RUNTIME)
    target_link_libraries(pullback_c INTERFACE $<$<LINK_LANGUAGE:C>:${library}>)
  endforeach()
endif()
