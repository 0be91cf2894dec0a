add_library(gantry_common STATIC
  channel.cpp
  control_groups.cpp
  cpus.cpp
  descriptor.cpp
  endpoint.cpp
  errors.cpp
  files.cpp
  input_file.cpp
  json_text.cpp
  json_tree.cpp
  output_file.cpp
  process.cpp
  renumbering.cpp
  rhythm.cpp
  ring_consumer.cpp
  ring_producer.cpp
  runtime_dir.cpp
  scalar.cpp
  sha256.cpp
  signature.cpp
  tls_keys.cpp
  unix_socket.cpp
  user_cache.cpp)
target_include_directories(gantry_common PUBLIC include ${PROJECT_SOURCE_DIR})
target_compile_definitions(gantry_common PUBLIC GANTRY_VERSION="${PROJECT_VERSION}")
target_link_libraries(gantry_common PUBLIC gantry_proto fmt::fmt Boost::headers Threads::Threads
  PRIVATE OpenSSL::Crypto nlohmann_json::nlohmann_json)

add_subdirectory(module)
add_subdirectory(model)

# gantry_embed(TARGET FUNCTION BASE folder FILES a b ...) puts text files into a target, which then defines
#   std::span<const gantry::EmbeddedFile> FUNCTION();
# FUNCTION is qualified by its namespace. File names are relative to BASE.
function(gantry_embed target function)
  cmake_parse_arguments(arg "" BASE FILES ${ARGN})
  string(REGEX MATCH "^(.+)::([^:]+)$" matched ${function})
  set(namespace ${CMAKE_MATCH_1})
  set(name ${CMAKE_MATCH_2})
  set(rows "")
  foreach(file IN LISTS arg_FILES)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${arg_BASE}/${file})
    file(READ ${arg_BASE}/${file} text)
    string(APPEND rows "{\"${file}\"sv, R\"embedded(${text})embedded\"sv},\n")
  endforeach()
  set(source ${PROJECT_BINARY_DIR}/generated/${target}_${name}.cc)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include <span>
#include "common/files.h"
namespace @namespace@ {
std::span<const gantry::EmbeddedFile> @name@() {
using namespace std::string_view_literals;
static constexpr gantry::EmbeddedFile kFiles[] = {
@rows@};
return kFiles;
}
}
]])
  target_sources(${target} PRIVATE ${source})
endfunction()
