gantry_add_test(checking
  SOURCES blame_test.cpp checking_test.cpp diagnosis_test.cpp profile_test.cpp
  LIBRARIES gantry_test_support gantry_worker_core)
