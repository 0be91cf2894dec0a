add_executable(gantry-soak
  checked_client.cpp
  crowd.cpp
  deaths.cpp
  footprint.cpp
  main.cpp
  soak.cpp
  work.cpp)
target_link_libraries(gantry-soak PRIVATE gantry_client gantry_proc CLI11::CLI11)
add_dependencies(gantry-soak gantryd)
