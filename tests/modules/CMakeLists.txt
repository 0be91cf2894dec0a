gantry_add_test(modules
  SOURCES bundle_test.cpp code.cpp format_test.cpp launch_test.cpp manifest_test.cpp module_test.cpp pack_test.cpp
          tensor_test.cpp ../cache/cache_fixture.cpp ../trust/sockets.cpp
  LIBRARIES gantry_compile gantry_supervisor gantry_test_support
  NEEDS gantry)
gantry_embed(test-modules gantry::testing::released_bundles BASE ${CMAKE_CURRENT_SOURCE_DIR} FILES version1.hex)
