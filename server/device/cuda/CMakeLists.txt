if(NOT CUDAToolkit_FOUND)
  add_library(gantry_device_cuda STATIC no_toolkit.cpp)
  target_link_libraries(gantry_device_cuda PUBLIC gantry_device)
  return()
endif()

add_library(gantry_cuda_driver STATIC driver.cpp)
target_include_directories(gantry_cuda_driver SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(gantry_cuda_driver PUBLIC gantry_common ${CMAKE_DL_LIBS})

add_library(gantry_device_cuda STATIC cuda_device.cpp enqueue.cpp memory.cpp module.cpp stream.cpp)
target_link_libraries(gantry_device_cuda PUBLIC gantry_device PRIVATE gantry_cuda_driver)
