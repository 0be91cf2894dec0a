gantry_add_test(saved_jobs
  SOURCES saved_jobs_test.cpp
  LIBRARIES gantry_job gantry_test_support nlohmann_json::nlohmann_json
  NEEDS gantry)
