gantry_add_test(contract
  SOURCES
    attributes_test.cpp
    bad_input_test.cpp
    bounds_test.cpp
    buffers_test.cpp
    cache_test.cpp
    daemon_test.cpp
    hints_test.cpp
    pointers_test.cpp
    protocol_test.cpp
    published_test.cpp
    replay_test.cpp
    scheduling_test.cpp
    tickets_test.cpp
    transfers_test.cpp
  LIBRARIES gantry_test_support gantry_proto_grpc gantry_proto_health)

# The public headers need no exceptions, and nothing beyond the standard library.
add_library(gantry_public_headers OBJECT public_headers.cpp)
target_include_directories(gantry_public_headers PRIVATE ${PROJECT_SOURCE_DIR}/client/include
                           ${PROJECT_SOURCE_DIR}/common/include)
target_compile_options(gantry_public_headers PRIVATE -fno-exceptions)
