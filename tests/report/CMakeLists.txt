pullback_test(report USES pullback::runs pullback::walker nlohmann_json::nlohmann_json
              SOURCES comparison_test.cpp curves_test.cpp details_test.cpp)

add_test(NAME report.browser COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/page_test.py $<TARGET_FILE:pullback>)
set_tests_properties(report.browser PROPERTIES LABELS "optimised;slow")
