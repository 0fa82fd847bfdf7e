# Gradients from end to end, across the layers.
pullback_test(gradients ON_EACH_DEVICE USES pullback::cli
              SOURCES awkward_points_test.cpp guards_test.cpp inspect_test.cpp jax_test.cpp mistakes_test.cpp op_cases_test.cpp)
add_test(NAME gradients.gallery COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/check_gallery.cmake)
