gantry_add_test(cache
  SOURCES cache_fixture.cpp commands_test.cpp compiles_test.cpp disk_test.cpp folder_test.cpp reload_test.cpp
          unchanged_test.cpp variables_test.cpp warm_test.cpp
  LIBRARIES gantry_compile gantry_supervisor gantry_test_support nlohmann_json::nlohmann_json
  NEEDS gantry)
gantry_embed(test-cache gantry::cache::released_entries BASE ${CMAKE_CURRENT_SOURCE_DIR} FILES version1.hex)
