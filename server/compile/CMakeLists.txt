# The libraries come lowest layer first. The supervisor links only the first.
add_library(gantry_compile_tools STATIC tools/tools.cpp)
target_link_libraries(gantry_compile_tools PUBLIC gantry_module)

add_library(gantry_compile_unit STATIC unit/diagnostics.cpp unit/headers.cpp unit/options.cpp unit/refusals.cpp
            unit/source.cpp unit/text.cpp unit/unit.cpp)
target_link_libraries(gantry_compile_unit PUBLIC gantry_protocol)
gantry_embed(gantry_compile_unit gantry::compile::prelude_files BASE ${CMAKE_CURRENT_SOURCE_DIR}/unit/prelude
             FILES checks.h hints.h tensor.h)
gantry_embed(gantry_compile_unit gantry::compile::overload_files BASE ${CMAKE_CURRENT_SOURCE_DIR}/unit/prelude
             FILES overloads.h)

add_library(gantry_compile_ptx STATIC ptx/features.cpp ptx/pdl.cpp ptx/ptx.cpp ptx/variables.cpp)
target_link_libraries(gantry_compile_ptx PUBLIC gantry_compile_unit gantry_module)

add_library(gantry_compile_host STATIC host/host_compiler.cpp host/object_file.cpp)
target_link_libraries(gantry_compile_host PUBLIC gantry_compile_tools gantry_compile_unit)
set(include ${CMAKE_CURRENT_SOURCE_DIR}/host/include)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${include} ${include}/*.h)
gantry_embed(gantry_compile_host gantry::compile::host_headers BASE ${include} FILES ${headers})

if(CUDAToolkit_FOUND)
  add_library(gantry_compile_nvrtc STATIC nvrtc/dialect.cpp nvrtc/nvrtc_compiler.cpp nvrtc/toolkit.cpp)
  gantry_embed(gantry_compile_nvrtc gantry::compile::nvrtc_header_files BASE ${CMAKE_CURRENT_SOURCE_DIR}/nvrtc/headers
               FILES algorithm.h builtins.h cfloat.h cstddef.h cstdint.h cub.h math.h)
  target_include_directories(gantry_compile_nvrtc SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH toolkit)
  target_compile_definitions(gantry_compile_nvrtc PRIVATE GANTRY_BUILD_TOOLKIT="${toolkit}")
else()
  add_library(gantry_compile_nvrtc STATIC nvrtc/no_toolkit.cpp)
endif()
target_link_libraries(gantry_compile_nvrtc PUBLIC gantry_compile_ptx gantry_compile_tools PRIVATE ${CMAKE_DL_LIBS})

add_library(gantry_compile STATIC choice.cpp compile.cpp module/module_compiler.cpp nvcc/nvcc_compiler.cpp)
target_link_libraries(gantry_compile PUBLIC gantry_compile_host gantry_compile_nvrtc)

# Any edit under this folder, or in the readers of modules, changes the compiler's version, so that no cache serves
# code from before it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h ${PROJECT_SOURCE_DIR}/common/module/*.cpp
  ${PROJECT_SOURCE_DIR}/common/module/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
set(source_hash "")
foreach(source IN LISTS sources)
  file(SHA256 ${source} file_hash)
  string(SHA256 source_hash "${source_hash}${file_hash}")
endforeach()
set_source_files_properties(compile.cpp PROPERTIES COMPILE_DEFINITIONS GANTRY_SOURCE_HASH="${source_hash}")

# A sanitizer cannot live under the compiler's memory limit, so tests/sanitize.sh brings one from a plain build.
if(GANTRY_PLAIN_COMPILER)
  add_custom_target(gantry-compiler
    COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${GANTRY_PLAIN_COMPILER} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  return()
endif()
add_executable(gantry-compiler confinement.cpp main.cpp)
target_link_libraries(gantry-compiler PRIVATE gantry_compile gantry_probe_compilers gantry_sandbox)
