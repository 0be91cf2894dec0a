add_library(gantry_sandbox STATIC sandbox.cpp)
target_link_libraries(gantry_sandbox PUBLIC gantry_common)
