add_library(gantry_metrics STATIC exporter.cpp registry.cpp)
target_link_libraries(gantry_metrics PUBLIC gantry_common PRIVATE PkgConfig::prometheus)
