gantry_add_test(inspect
  SOURCES profile_test.cpp top_test.cpp trace_test.cpp
  LIBRARIES gantry_job gantry_test_support nlohmann_json::nlohmann_json
  NEEDS gantry)
