pullback_test(cli USES nlohmann_json::nlohmann_json SOURCES cli_test.cpp
              DEFINES PROGRAM="$<TARGET_FILE:pullback>")
add_dependencies(pullback_cli_test pullback)

# Whole training runs are too slow for a build without optimisation.
set_tests_properties(cli PROPERTIES ENVIRONMENT GTEST_FILTER=-Defaults.*)
add_test(NAME cli.defaults COMMAND pullback_cli_test --gtest_filter=Defaults.*)
set_tests_properties(cli.defaults PROPERTIES LABELS optimised)
