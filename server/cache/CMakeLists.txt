gantry_add_protos(gantry_cache_format FILES server/cache/entry.proto)
target_link_libraries(gantry_cache_format PUBLIC gantry_protocol)

add_library(gantry_cache STATIC disk_cache.cpp entry.cpp folder.cpp)
target_link_libraries(gantry_cache PUBLIC gantry_cache_format gantry_loop gantry_metrics)
