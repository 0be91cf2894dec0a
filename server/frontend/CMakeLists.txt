find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

add_library(gantry_frontend STATIC
  encode_items.cpp
  grpc_server.cpp
  local_socket.cpp
  relay.cpp
  remote_batches.cpp
  shm_server.cpp
  tcp_access.cpp
  warm_plan.cpp
  warmer.cpp)
target_link_libraries(gantry_frontend PUBLIC gantry_supervisor PRIVATE gantry_worker gantry_proto_grpc ${GRPC_REFLECTION})
