add_library(gantry_test_support STATIC daemon_fixture.cpp footprint.cpp raw_grpc.cpp)
target_compile_options(gantry_test_support PRIVATE -O0)
target_link_libraries(gantry_test_support PUBLIC gantry_client gantry_proc GTest::gmock PRIVATE PkgConfig::grpc)
add_dependencies(gantry_test_support gantryd)
