find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(gantry_python NOMINSIZE NB_SUPPRESS_WARNINGS
  src/batch.cpp
  src/client.cpp
  src/connection.cpp
  src/launch.cpp
  src/matmul.cpp
  src/model.cpp
  src/module.cpp
  src/saving.cpp
  src/ticket.cpp
  src/tuning.cpp
  src/view.cpp)
target_link_libraries(gantry_python PRIVATE gantry_client)
target_link_options(gantry_python PRIVATE LINKER:--exclude-libs,ALL)
target_compile_options(nanobind-static PRIVATE -w)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF)

# With the links, PYTHONPATH=build/python has the whole package.
set(package ${PROJECT_BINARY_DIR}/python/gantry)
set_target_properties(gantry_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB parts CONFIGURE_DEPENDS gantry/*.py gantry/*.pyi gantry/py.typed gantry/export)
foreach(part IN LISTS parts)
  cmake_path(GET part FILENAME name)
  file(CREATE_LINK ${part} ${package}/${name} SYMBOLIC)
endforeach()

install(TARGETS gantry_python LIBRARY DESTINATION gantry COMPONENT python EXCLUDE_FROM_ALL)
