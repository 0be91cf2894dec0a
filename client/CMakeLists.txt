gantry_add_protos(gantry_tuning_format FILES client/src/tuning/store.proto)

add_library(gantry_client STATIC
  src/address_tables.cpp
  src/admin_calls.cpp
  src/attach_stream.cpp
  src/batch.cpp
  src/batcher/daemon_runner.cpp
  src/batcher/pump.cpp
  src/batcher/queue.cpp
  src/client.cpp
  src/daemon_search.cpp
  src/directives.cpp
  src/findings.cpp
  src/forks.cpp
  src/grpc_connection.cpp
  src/grpc_client_state.cpp
  src/handle_numbers.cpp
  src/handles.cpp
  src/header_search.cpp
  src/holdings.cpp
  src/host_mirror.cpp
  src/inventory.cpp
  src/job_contents.cpp
  src/job_items.cpp
  src/job_saving.cpp
  src/kernel_message.cpp
  src/local_daemon.cpp
  src/map.cpp
  src/model.cpp
  src/model_kernels.cpp
  src/model_saving.cpp
  src/npy_format.cpp
  src/profile_table.cpp
  src/published.cpp
  src/safetensors_format.cpp
  src/client_state.cpp
  src/shm_client_state.cpp
  src/side_files.cpp
  src/source_files.cpp
  src/tensor_file.cpp
  src/warm.cpp
  src/tuning/comparison.cpp
  src/tuning/race.cpp
  src/tuning/store.cpp
  src/tuning/testbed.cpp
  src/tuning/tune.cpp
  src/tuning/workload.cpp)
target_include_directories(gantry_client PUBLIC include)
target_compile_features(gantry_client INTERFACE cxx_std_20)
target_link_libraries(gantry_client PUBLIC gantry_common PRIVATE gantry_model gantry_module gantry_proto_grpc
  gantry_tuning_format nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

add_subdirectory(c)
add_subdirectory(shared)
if(GANTRY_PYTHON)
  add_subdirectory(python)
endif()
if(GANTRY_CLIENT_ONLY)
  return()
endif()
add_subdirectory(doctor)
add_subdirectory(job)
add_subdirectory(load)
add_subdirectory(cli)
add_subdirectory(examples)
