add_subdirectory(proc)

add_library(gantry_bench STATIC
  calls/graph_caller.cpp
  calls/infer_caller.cpp
  calls/questions.cpp
  calls/served_model.cpp
  direct/recording.cpp
  direct/variants.cpp
  measure.cpp
  mps.cpp
  paced.cpp
  peer.cpp
  report.cpp
  scenarios/batcher.cpp
  scenarios/chain.cpp
  scenarios/chain_runs.cpp
  scenarios/chain_work.cpp
  scenarios/copy.cpp
  scenarios/crowd.cpp
  scenarios/dispatch.cpp
  scenarios/echo.cpp
  scenarios/echo_roles.cpp
  scenarios/fallback.cpp
  scenarios/forward.cpp
  scenarios/forward_plain.cpp
  scenarios/forward_work.cpp
  scenarios/game.cpp
  scenarios/game_role.cpp
  scenarios/idle.cpp
  scenarios/inspect.cpp
  scenarios/matmul.cpp
  scenarios/miss.cpp
  scenarios/mixed.cpp
  scenarios/model.cpp
  scenarios/neighbours.cpp
  scenarios/patched.cpp
  scenarios/pooled.cpp
  scenarios/pooled_mps.cpp
  scenarios/publish.cpp
  scenarios/python.cpp
  scenarios/recovery.cpp
  scenarios/replica.cpp
  scenarios/scale.cpp
  scenarios/single.cpp
  scenarios/site.cpp
  scenarios/tick.cpp
  scenarios/torch.cpp
  scenarios/varying.cpp
  tenants/orders.cpp
  tenants/tenant_role.cpp
  tenants/tenants.cpp
  scenarios/tuning.cpp)
target_link_libraries(gantry_bench
  PUBLIC gantry_example gantry_protocol
  PRIVATE gantry_compile gantry_game gantry_proc gantry_proto_grpc gantry_proto_inference gantry_worker_core
          nlohmann_json::nlohmann_json)
gantry_embed(gantry_bench gantry::bench::python_files BASE ${CMAKE_CURRENT_SOURCE_DIR}/scenarios FILES launchers.py)
gantry_embed(gantry_bench gantry::bench::pytorch_files BASE ${CMAKE_CURRENT_SOURCE_DIR}/pytorch FILES networks.py rival.py)
# These have heavy headers that the rest do without.
set_source_files_properties(calls/infer_caller.cpp scenarios/echo_roles.cpp scenarios/site.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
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
