gantry_add_protos(gantry_protocol FILES server/protocol/compile.proto server/protocol/worker.proto)
target_link_libraries(gantry_protocol PUBLIC gantry_common)
