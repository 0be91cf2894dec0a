add_library(gantry_proc STATIC proc.cpp)
target_link_libraries(gantry_proc PUBLIC gantry_common)
