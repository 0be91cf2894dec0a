add_library(gantry_module STATIC bundle.cpp code.cpp cubin.cpp entry.cpp fatbin.cpp manifest.cpp bundle_variant.cpp)
target_link_libraries(gantry_module PUBLIC gantry_common)
