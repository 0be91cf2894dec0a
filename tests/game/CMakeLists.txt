gantry_add_test(game
  SOURCES search_test.cpp server_test.cpp
  LIBRARIES gantry_game gantry_test_support
  NEEDS gantry-game gantry-game-server)
