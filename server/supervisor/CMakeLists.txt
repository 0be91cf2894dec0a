add_library(gantry_supervisor STATIC
  admin.cpp
  admin_inspect.cpp
  admin_reload.cpp
  arena.cpp
  call_queue.cpp
  client_rings.cpp
  compiler_pool.cpp
  definition.cpp
  domain.cpp
  domains.cpp
  holdings.cpp
  holdings_buffers.cpp
  holdings_kernels.cpp
  holdings_published.cpp
  image_source.cpp
  prebuilt_code.cpp
  probation.cpp
  publications.cpp
  supervisor.cpp
  tenant.cpp
  variant_info.cpp
  variant_store.cpp
  worker_pool.cpp
  worker_process.cpp)
target_link_libraries(gantry_supervisor PUBLIC gantry_assembler gantry_cache gantry_loop gantry_metrics gantry_protocol)
