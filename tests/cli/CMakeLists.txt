pullback_test(cli AT_LENGTH USES nlohmann_json::nlohmann_json SOURCES cli_test.cpp survival_test.cpp
              DEFINES PROGRAM="$<TARGET_FILE:pullback>")
add_dependencies(pullback_cli_test pullback)
