add_library(gantry_device_host STATIC
  faults.cpp
  fibers.cpp
  grid_runner.cpp
  host_device.cpp
  host_matmul.cpp
  host_module.cpp
  host_stream.cpp)
target_link_libraries(gantry_device_host PUBLIC gantry_device PRIVATE Boost::context ${CMAKE_DL_LIBS})

# Sanitizers track frames by OS thread. Only these files have frames that are live across a change of stack, or
# that end the process from a fiber's.
set_source_files_properties(faults.cpp fibers.cpp grid_runner.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
