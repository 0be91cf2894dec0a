if(CUDAToolkit_FOUND)
  add_library(gantry_compile_nvrtc STATIC
    dialect.cpp environment.cpp nvrtc_compiler.cpp ptx.cpp toolkit.cpp variables.cpp)
  target_include_directories(gantry_compile_nvrtc SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH toolkit)
  target_compile_definitions(gantry_compile_nvrtc PRIVATE GANTRY_BUILD_TOOLKIT="${toolkit}")
  gantry_embed(gantry_compile_nvrtc gantry::compile::nvrtc_header_files BASE ${CMAKE_CURRENT_SOURCE_DIR}/headers
               FILES algorithm.h builtins.h cfloat.h cstddef.h cstdint.h math.h)
else()
  add_library(gantry_compile_nvrtc STATIC no_toolkit.cpp ptx.cpp)
endif()
target_link_libraries(gantry_compile_nvrtc PUBLIC gantry_compile_unit gantry_module PRIVATE ${CMAKE_DL_LIBS})
