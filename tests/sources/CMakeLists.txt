gantry_add_test(sources SOURCES ../cache/cache_fixture.cpp header_search_test.cpp includes_test.cpp
  job_arguments_test.cpp manual_test.cpp
  LIBRARIES gantry_test_support NEEDS gantry)
gantry_embed(test-sources gantry::testing::manual_pages BASE ${PROJECT_SOURCE_DIR}/docs FILES client.md kernels.md)
