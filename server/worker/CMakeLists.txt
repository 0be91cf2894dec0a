# Each folder is a layer, and server/layers.cmake says which may use which.
add_library(gantry_worker_core STATIC
  code/kernel_cache.cpp
  code/matmul_cache.cpp
  code/module_loader.cpp
  code/recorded_loader.cpp
  examine/buffer_guard.cpp
  examine/console.cpp
  examine/diagnosis.cpp
  examine/examination.cpp
  examine/examiner.cpp
  examine/items.cpp
  plan/executable.cpp
  plan/planner.cpp
  plan/recording.cpp
  plan/replay.cpp
  plan/resolver.cpp
  run/caller.cpp
  run/dispatcher.cpp
  run/lane.cpp
  run/lane_trace.cpp
  run/preparations.cpp
  run/row_queue.cpp
  run/waker.cpp
  threads/tasks.cpp)
target_link_libraries(gantry_worker_core PUBLIC gantry_launch PRIVATE gantry_model)

add_library(gantry_worker_models STATIC
  models/blueprint.cpp
  models/output_watch.cpp
  models/pool.cpp
  models/rehearsal.cpp
  models/staging.cpp
  models/station.cpp)
target_link_libraries(gantry_worker_models PUBLIC gantry_worker_core gantry_model)

add_executable(gantry-worker
  client_calls.cpp
  code_manager.cpp
  inspector.cpp
  main.cpp
  memory/segments.cpp
  model_calls.cpp
  supervisor_link.cpp
  worker.cpp)
target_link_libraries(gantry-worker PRIVATE gantry_worker_models gantry_device_cuda gantry_device_host gantry_probe_gpus gantry_sandbox)
