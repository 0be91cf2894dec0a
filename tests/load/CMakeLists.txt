gantry_add_test(load SOURCES command_test.cpp parts_test.cpp
  LIBRARIES gantry_load gantry_test_support nlohmann_json::nlohmann_json NEEDS gantry gantryd)
gantry_embed(test-load gantry::testing::example_job_files BASE ${PROJECT_SOURCE_DIR}/client/examples/load
             FILES mix.json step.cu)
