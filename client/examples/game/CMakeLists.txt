add_library(gantry_game STATIC
  connection.cpp
  game.cpp
  network.cpp
  search.cpp
  server.cpp)
target_link_libraries(gantry_game PUBLIC gantry_example)

add_executable(gantry-game-server server_main.cpp)
target_link_libraries(gantry-game-server PRIVATE gantry_game CLI11::CLI11)

add_executable(gantry-game terminal_main.cpp)
target_link_libraries(gantry-game PRIVATE gantry_game CLI11::CLI11)
