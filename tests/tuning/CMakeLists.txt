gantry_add_test(tuning
  SOURCES ../cache/cache_fixture.cpp command_test.cpp files_test.cpp tune_test.cpp
  LIBRARIES gantry_test_support gantry_job nlohmann_json::nlohmann_json
  NEEDS gantry gantry-example)
gantry_embed(test-tuning gantry::testing::tuning_page BASE ${PROJECT_SOURCE_DIR}/docs FILES tuning.md)
