add_library(gantry_c SHARED batches.cpp buffers.cpp client.cpp tickets.cpp)
target_include_directories(gantry_c PUBLIC include)
target_link_libraries(gantry_c PRIVATE gantry_client)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(gantry_c PRIVATE LINKER:--version-script=${exports})
set_target_properties(gantry_c PROPERTIES
  OUTPUT_NAME gantry
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${exports}
  PUBLIC_HEADER include/gantry.h)

include(GNUInstallDirs)
install(TARGETS gantry_c LIBRARY COMPONENT c PUBLIC_HEADER COMPONENT c)
