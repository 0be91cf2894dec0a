#include "client/examples/position.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string_view>

namespace gantry::example {
namespace {

Position play(std::string_view columns) {
  Position position;
  for (const char column : columns) position = position.after(column - '0');
  return position;
}

TEST(Position, StonesStackAndTheSidesSwap) {
  Position expected;
  expected.cells[3] = Cell::kMine;
  expected.cells[kColumns + 3] = Cell::kTheirs;
  EXPECT_EQ(play("33"), expected);
  EXPECT_TRUE(play("33333").can_play(3));
  EXPECT_FALSE(play("333333").can_play(3));
}

TEST(Position, FourInAnyDirectionEndTheGame) {
  for (const std::string_view game : {"0101010", "0011223", "01122323353", "65544343313"}) {
    EXPECT_TRUE(play(game).lost()) << game;
    EXPECT_FALSE(play(game.substr(0, game.size() - 2)).lost()) << game;
  }
}

TEST(Position, ALineDoesNotWrapAroundTheEdge) { EXPECT_FALSE(play("5061031").lost()); }

TEST(Position, RandomOnesAreLegalAndUnfinished) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 200; ++i) {
    const Position position = random_position(random);
    const auto mine = std::ranges::count(position.cells, Cell::kMine);
    const auto theirs = std::ranges::count(position.cells, Cell::kTheirs);
    EXPECT_TRUE(theirs == mine || theirs == mine + 1);
    EXPECT_FALSE(position.lost());
    for (int cell = kColumns; cell < kCells; ++cell) {
      EXPECT_TRUE(position.cells[cell] == Cell::kEmpty || position.cells[cell - kColumns] != Cell::kEmpty);
    }
  }
}

}  // namespace
}  // namespace gantry::example
