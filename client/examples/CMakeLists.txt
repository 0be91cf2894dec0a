# The examples use only Gantry's public API, so this folder can be copied and built alone against an installed Gantry:
#   cmake -B build && cmake --build build
cmake_minimum_required(VERSION 3.25)
if(TARGET gantry_client)
  # Inside Gantry's tree the benchmark and the tests link the examples too. They hold the static library, and a
  # process can hold only one of Gantry's libraries.
  set(gantry gantry_client)
else()
  project(GantryExamples LANGUAGES CXX)
  find_package(Gantry REQUIRED)
  find_package(Boost 1.81 CONFIG REQUIRED)
  foreach(package CLI11 fmt nlohmann_json Threads)
    find_package(${package} REQUIRED)
  endforeach()
  add_compile_definitions(GANTRY_VERSION="${Gantry_VERSION}")
  set(gantry Gantry::client)
endif()

# The programs carry their kernels' text, which forward.cpp includes as {name, text} pairs.
set(kernel_files "")
foreach(name attention.cu linear.cu pack.cuh shape.h tensor_core.cuh tokens.cu)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernels/${name})
  file(READ kernels/${name} text)
  string(APPEND kernel_files "{\"${name}\", R\"kernel(${text})kernel\"},\n")
endforeach()
file(CONFIGURE OUTPUT kernel_files.inc CONTENT "@kernel_files@" @ONLY)

add_library(gantry_example STATIC
  checker.cpp forward.cpp model.cpp network.cpp position.cpp reference.cpp safetensors.cpp tiles.cpp trial.cpp
  weights.cpp)
target_include_directories(gantry_example PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gantry_example PUBLIC ${gantry} fmt::fmt Threads::Threads PRIVATE nlohmann_json::nlohmann_json)

add_executable(gantry-example main.cpp)
target_link_libraries(gantry-example PRIVATE gantry_example CLI11::CLI11)

add_library(gantry_game STATIC
  game/batched.cpp game/connection.cpp game/game.cpp game/pooled.cpp game/search.cpp game/server.cpp)
target_link_libraries(gantry_game PUBLIC gantry_example PRIVATE Boost::headers)

add_executable(gantry-game-server game/server_main.cpp)
target_link_libraries(gantry-game-server PRIVATE gantry_game CLI11::CLI11)

add_executable(gantry-game game/terminal_main.cpp)
target_link_libraries(gantry-game PRIVATE gantry_game CLI11::CLI11)
