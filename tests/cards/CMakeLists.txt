if(NOT CUDAToolkit_FOUND)
  return()
endif()

# It lies beside the tests under another name, so that nothing takes it for the driver by accident. It links none of
# Gantry, so it cannot share a mistake with the code that it tests.
add_library(gantry_stand_in_driver SHARED driver/code.cpp driver/device.cpp driver/memory.cpp driver/streams.cpp)
target_include_directories(gantry_stand_in_driver PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(gantry_stand_in_driver SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_options(gantry_stand_in_driver PRIVATE LINKER:-soname,libcuda.so.1)
set_target_properties(gantry_stand_in_driver PROPERTIES
  OUTPUT_NAME stand-in-driver
  NO_SONAME ON
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

gantry_add_test(cards
  SOURCES compilers_test.cpp examples_test.cpp limits_test.cpp machine.cpp recorded_test.cpp start_test.cpp
          workers_test.cpp ../cache/cache_fixture.cpp ../modules/code.cpp ../trust/sockets.cpp
  LIBRARIES gantry_bench gantry_compile gantry_game gantry_model gantry_test_support nlohmann_json::nlohmann_json
  NEEDS gantry gantry-game-server gantry_stand_in_driver)
target_compile_definitions(test-cards PRIVATE GANTRY_CUDA_MAJOR=${CUDAToolkit_VERSION_MAJOR})
