#include "client/examples/game/search.h"

#include <cmath>

#include "client/examples/game/game.h"
#include "tests/support/status_matchers.h"

namespace gantry::example {
namespace {

Game game_of(std::string_view moves) {
  Game game;
  for (const char& column : moves) EXPECT_OK(game.play({&column, 1}));
  return game;
}

// Counted from 1.
template <typename Evaluate>
int best_move(std::string_view moves, int simulations, Evaluate evaluate) {
  Search search(game_of(moves).position(), simulations);
  while (const auto leaf = search.next_leaf()) EXPECT_OK(search.expand(evaluate(*leaf)));
  return search.best_column() + 1;
}

Evaluation likes_column_seven(const Position& /*position*/) { return {{0, 0, 0, 0, 0, 0, 3}, 0}; }

TEST(Rules, AGameEndsWithFourInALineOrAFullBoard) {
  EXPECT_EQ(game_of("121212").state(), "open");
  EXPECT_EQ(game_of("1212121").state(), "x");
  EXPECT_EQ(game_of("71122334").state(), "o");
  EXPECT_EQ(game_of("71212131").state(), "o");
  EXPECT_EQ(game_of("121212212121343434434343565656656565777777").state(), "draw");
  EXPECT_THAT(game_of("1212121").play("3"), FailsWith(Code::kFailedPrecondition, "over"));
}

TEST(Rules, ABadMoveChangesNothing) {
  Game game = game_of("444444");
  EXPECT_THAT(game.play("4"), FailsWith(Code::kInvalidArgument, "column 4 is full"));
  for (const char* column : {"0", "8", "", "12", "x", "\xff"})
    EXPECT_THAT(game.play(column), FailsWith(Code::kInvalidArgument, "not a column from 1 to 7"));
  EXPECT_EQ(game.moves(), "444444");
}

TEST(Rules, ThePictureKeepsEachSidesLetter) {
  EXPECT_THAT(game_of("112").picture(),
              ::testing::EndsWith(" O . . . . . .\n X X . . . . .\n 1 2 3 4 5 6 7\n"));
  EXPECT_THAT(game_of("12").picture(), ::testing::HasSubstr(" X O . . . . .\n"));
}

TEST(TreeSearch, FollowsThePriorsButNotIntoAFullColumn) {
  EXPECT_EQ(best_move("", 1, likes_column_seven), 7);
  EXPECT_EQ(best_move("", 50, likes_column_seven), 7);
  EXPECT_NE(best_move("777777", 50, likes_column_seven), 7);
}

TEST(TreeSearch, WinsAndBlocksAgainstThePriors) {
  EXPECT_EQ(best_move("121212", 400, likes_column_seven), 1);
  EXPECT_EQ(best_move("31313", 400, likes_column_seven), 3);
}

TEST(TreeSearch, FollowsTheValues) {
  const auto likes_a_stone_in_column_two = [](const Position& position) {
    const Cell cell = position.cells[1];
    return Evaluation{{}, cell == Cell::kEmpty ? 0.0f : cell == Cell::kMine ? 0.8f : -0.8f};
  };
  EXPECT_EQ(best_move("", 100, likes_a_stone_in_column_two), 2);
}

TEST(TreeSearch, PlaysTheLastCell) {
  EXPECT_EQ(best_move("12121221212134343443434356565665656577777", 10, likes_column_seven), 7);
}

TEST(TreeSearch, RefusesAnEvaluationThatIsNotFinite) {
  Search search({}, 1);
  ASSERT_TRUE(search.next_leaf());
  EXPECT_THAT(search.expand({{0, NAN}, 0}), FailsWith(Code::kOutOfRange, "not finite"));
}

}  // namespace
}  // namespace gantry::example
