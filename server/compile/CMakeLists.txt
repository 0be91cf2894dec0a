add_library(gantry_compile_unit STATIC options.cpp source.cpp text.cpp unit.cpp)
target_link_libraries(gantry_compile_unit PUBLIC gantry_protocol)
gantry_embed(gantry_compile_unit gantry::compile::prelude_files BASE ${CMAKE_CURRENT_SOURCE_DIR}/prelude
             FILES checks.h hints.h)
