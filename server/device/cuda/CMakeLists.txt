if(NOT CUDAToolkit_FOUND)
  add_library(gantry_device_cuda STATIC no_toolkit.cpp)
  target_link_libraries(gantry_device_cuda PUBLIC gantry_device)
  return()
endif()

add_library(gantry_cuda_driver STATIC driver.cpp gpu.cpp)
target_include_directories(gantry_cuda_driver SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(gantry_cuda_driver PUBLIC gantry_common ${CMAKE_DL_LIBS})

# embed_kernel(NAME ARRAY [HEADER...]) compiles NAME.cu into NAME.fatbin.inc, which defines ARRAY.
function(embed_kernel name array)
  set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/${name}.fatbin)
  add_custom_command(OUTPUT ${fatbin}.inc BYPRODUCTS ${fatbin} DEPENDS ${name}.cu ${ARGN} VERBATIM
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -fatbin -arch=all-major -allow-unsupported-compiler -Wno-deprecated-gpu-targets
            -o ${fatbin} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu
    COMMAND ${CUDAToolkit_BIN_DIR}/bin2c --const --static --type longlong --name ${array} ${fatbin} > ${fatbin}.inc)
  target_sources(gantry_device_cuda PRIVATE ${fatbin}.inc)
endfunction()

add_library(gantry_device_cuda STATIC cuda_device.cpp digests.cpp enqueue.cpp memory.cpp module.cpp stream.cpp transfers.cpp)
embed_kernel(transfer kTransferFatbin)
embed_kernel(digest kDigestFatbin ../digest.h)
target_include_directories(gantry_device_cuda SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gantry_device_cuda PUBLIC gantry_device PRIVATE gantry_cuda_driver gantry_module)

find_file(cublas_header cublasLt.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CACHE)
if(cublas_header)
  target_sources(gantry_device_cuda PRIVATE cublas.cpp)
else()
  target_sources(gantry_device_cuda PRIVATE no_cublas.cpp)
endif()
