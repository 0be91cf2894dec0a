add_library(gantry_bench STATIC
  direct/recording.cpp
  direct/variants.cpp
  measure.cpp
  report.cpp
  scenarios/chain.cpp
  scenarios/chain_work.cpp
  scenarios/forward.cpp
  scenarios/forward_work.cpp
  scenarios/miss.cpp
  scenarios/patched.cpp
  scenarios/recovery.cpp
  scenarios/single.cpp)
target_link_libraries(gantry_bench
  PUBLIC gantry_example gantry_protocol
  PRIVATE gantry_compile nlohmann_json::nlohmann_json)
if(CUDAToolkit_FOUND)
  target_sources(gantry_bench PRIVATE direct/cuda_direct.cpp direct/cuda_program.cpp)
  target_link_libraries(gantry_bench PRIVATE gantry_cuda_driver)
else()
  target_sources(gantry_bench PRIVATE direct/no_toolkit.cpp)
endif()

add_executable(gantry-bench main.cpp)
target_link_libraries(gantry-bench PRIVATE gantry_bench CLI11::CLI11)
add_dependencies(gantry-bench gantryd)

add_subdirectory(soak)
add_subdirectory(churn)
