gantry_add_test(tuning
  SOURCES ../cache/cache_fixture.cpp tune_test.cpp
  LIBRARIES gantry_test_support
  NEEDS gantryd)
