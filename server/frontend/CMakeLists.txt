find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)
find_path(GRPC_PROTO_DIR grpc/health/v1/health.proto PATH_SUFFIXES share/grpc-proto REQUIRED)

gantry_add_protos(gantry_proto_health GRPC ROOT ${GRPC_PROTO_DIR} FILES grpc/health/v1/health.proto)
target_link_libraries(gantry_proto_health PUBLIC PkgConfig::grpc)

add_library(gantry_frontend STATIC
  call_pump.cpp
  encode_items.cpp
  grpc_health.cpp
  grpc_server.cpp
  grpc_service.cpp
  inference_client.cpp
  inference_messages.cpp
  inference_service.cpp
  local_socket.cpp
  relay.cpp
  remote_batches.cpp
  shm_server.cpp
  tick_alarm.cpp
  warmer.cpp)
target_link_libraries(gantry_frontend PUBLIC gantry_supervisor
  PRIVATE gantry_launch gantry_model gantry_proto_grpc gantry_proto_health gantry_proto_inference ${GRPC_REFLECTION})
# Reflection needs the service's descriptor, to which no code refers.
target_link_options(gantry_frontend INTERFACE LINKER:--undefined=descriptor_table_gantry_2fv1_2fservice_2eproto)
