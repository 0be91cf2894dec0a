add_library(gantry_example STATIC
  checker.cpp
  forward.cpp
  layout.cpp
  model.cpp
  position.cpp
  reference.cpp
  safetensors.cpp
  trial.cpp
  weights.cpp)
target_link_libraries(gantry_example PUBLIC gantry_client gantry_common PRIVATE nlohmann_json::nlohmann_json)
gantry_embed(gantry_example gantry::example::kernel_files
  BASE ${CMAKE_CURRENT_SOURCE_DIR}/kernels
  FILES attention.cu linear.cu pack.cuh shape.h tensor_core.cuh tokens.cu)

add_executable(gantry-example main.cpp)
target_link_libraries(gantry-example PRIVATE gantry_example CLI11::CLI11)

add_subdirectory(game)
