add_executable(gantry
  console.cpp
  explain.cpp
  kernels.cpp
  load.cpp
  main.cpp
  pack.cpp
  publish.cpp
  reload.cpp
  run.cpp
  status.cpp
  variants.cpp
  warm.cpp)
target_link_libraries(gantry PRIVATE gantry_job gantry_load CLI11::CLI11 nlohmann_json::nlohmann_json)
