add_library(gantry_model STATIC file.cpp recorded_code.cpp rules.cpp)
target_link_libraries(gantry_model PUBLIC gantry_common gantry_proto_model_file PRIVATE PkgConfig::zstd)
