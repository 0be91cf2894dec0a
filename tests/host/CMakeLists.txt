gantry_add_test(host
  SOURCES compiler_test.cpp device_test.cpp harness.cpp language_test.cpp
  LIBRARIES gantry_compile gantry_device_host)
gantry_embed(test-host gantry::host_test::kernel_files BASE ${CMAKE_CURRENT_SOURCE_DIR}/kernels
             FILES blocks.cu check.cuh library.cu narrow.cu warps.cu)
