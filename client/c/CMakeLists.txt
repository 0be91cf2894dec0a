add_library(gantry_c SHARED batches.cpp buffers.cpp client.cpp models.cpp tickets.cpp tuning.cpp)
add_library(Gantry::c ALIAS gantry_c)
target_include_directories(gantry_c PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(gantry_c PRIVATE gantry_client)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(gantry_c PRIVATE LINKER:--version-script=${exports})
set_target_properties(gantry_c PROPERTIES
  EXPORT_NAME c
  OUTPUT_NAME gantry
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${exports}
  PUBLIC_HEADER ${CMAKE_CURRENT_SOURCE_DIR}/include/gantry.h)
