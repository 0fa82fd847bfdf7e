# The settings that all of the project's own targets share.
function(pullback_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  # Position-independent, so that a host may link the static libraries into a plug-in or a Python module.
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON CXX_SCAN_FOR_MODULES OFF)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PULLBACK_INCLUDE_DIR}>)
  if(MSVC)
    # It need not say that it ignores GCC's pragmas and attributes.
    set(flags /fp:precise /EHsc /GR /bigobj /utf-8 /Zc:preprocessor /wd4068 /wd5030 /D_CRT_SECURE_NO_WARNINGS)
  else()
    # Without contraction, a result depends only on the multiply-adds that the source spells out.
    set(flags -ffp-contract=off $<$<PLATFORM_ID:Linux>:-fno-semantic-interposition> -Wall -Wextra -Wshadow -Wpedantic
              $<$<BOOL:${PULLBACK_WERROR}>:-Werror>)
    if(NOT PROJECT_IS_TOP_LEVEL)
      # A host's global flags reach these sources too, and it may have chosen no build type.
      list(PREPEND flags -fno-fast-math -fexceptions -frtti $<$<NOT:$<BOOL:${PULLBACK_WERROR}>>:-w>
                         $<$<CONFIG:>:-O2> $<$<CONFIG:>:-DNDEBUG>)
    endif()
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
endfunction()

# Code that a program runs seldom is optimised for size. It lies in many small files, so that a program links only
# what it uses, and they share one reading of the standard library.
set(PULLBACK_FOR_SIZE $<$<AND:$<CONFIG:Release,>,$<NOT:$<BOOL:${MSVC}>>>:-Os>)
file(CONFIGURE OUTPUT standard_library.cpp CONTENT "")
add_library(pullback_standard_library OBJECT ${PROJECT_BINARY_DIR}/standard_library.cpp)
pullback_configure(pullback_standard_library)
target_compile_options(pullback_standard_library PRIVATE ${PULLBACK_FOR_SIZE})
set(PULLBACK_STANDARD_HEADERS <algorithm> <cmath> <filesystem> <fstream> <functional> <map> <memory> <optional> <span>
                              <sstream> <unordered_map> <variant> <vector>)
target_precompile_headers(pullback_standard_library PRIVATE ${PULLBACK_STANDARD_HEADERS})

function(pullback_make_cold target)
  target_compile_options(${target} PRIVATE ${PULLBACK_FOR_SIZE})
  target_precompile_headers(${target} REUSE_FROM pullback_standard_library)
endfunction()
