add_library(gantry_compile_host STATIC headers.cpp host_compiler.cpp object_file.cpp toolchain.cpp)
target_link_libraries(gantry_compile_host PUBLIC gantry_compile_unit)

set(include ${CMAKE_CURRENT_SOURCE_DIR}/include)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${include} ${include}/*.h)
gantry_embed(gantry_compile_host gantry::compile::host_headers BASE ${include} FILES ${headers})
