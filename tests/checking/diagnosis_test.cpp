// The worker's reasoning about a fault on a GPU, which tells it nothing but an assert's text.
#include "server/worker/examine/diagnosis.h"

#include <gmock/gmock.h>

namespace gantry::worker {
namespace {

constexpr std::string_view kFromDriver =
    "<source>:12: void ns::step<T>(T *) [with T = int]: block: [1,0,0], thread: [3,0,0] Assertion `a[i] < b: "
    "c` failed.";

class Diagnosis : public ::testing::Test {
 protected:
  // Adds a loaded kernel, and gives a launch of it.
  ItemFacts kernel(const std::string& name, const std::string& symbol,
                   std::optional<std::string> assert_texts) {
    auto program = std::make_shared<Program>(name, name, Signature());
    program->file = name + ".cu";
    Variant& variant = *variants.emplace_back(std::make_shared<Variant>(program, Specialization()));
    variant.symbol = symbol;
    variant.assert_texts = std::move(assert_texts);
    return {.name = name, .computes = true, .program = program};
  }

  void add_batch(std::vector<ItemFacts> items, std::optional<std::size_t> running_item = {}) {
    for (std::size_t i = 0; i < items.size(); ++i) items[i].index = i;
    batches.push_back(
        {.client = batches.size() + 1, .items = std::move(items), .running_item = running_item});
  }

  std::map<std::uint64_t, std::string> suspects(std::string_view line = "") {
    last = diagnose(batches, console::parse_assertion(line), variants);
    std::map<std::uint64_t, std::string> found;
    for (const protocol::Suspect& suspect : last.suspects()) found[suspect.client()] = suspect.what();
    return found;
  }

  const std::string texts = "<source> a[i] < b: c void ns::step<T>(T *) [with T = int]";
  Variants variants;
  std::vector<RunningBatch> batches;
  protocol::Diagnosis last;
};

using Suspects = std::map<std::uint64_t, std::string>;

TEST_F(Diagnosis, ReadsTheAssertsOfTheDriverAndOfTheCLibrary) {
  const auto gpu = console::parse_assertion(kFromDriver).value();
  EXPECT_EQ(std::tie(gpu.file, gpu.line, gpu.function, gpu.thread, gpu.condition),
            std::tuple("<source>", "12", "void ns::step<T>(T *) [with T = int]",
                       "block: [1,0,0], thread: [3,0,0]", "a[i] < b: c"));
  const auto cpu =
      console::parse_assertion("gantry-worker: my dir/a:b.h:7: void f(): Assertion `x' failed.").value();
  EXPECT_EQ(std::tie(cpu.file, cpu.line, cpu.function, cpu.thread, cpu.condition),
            std::tuple("my dir/a:b.h", "7", "void f()", "", "x"));
  for (const char* line : {"", " failed.", "it failed.", " Assertion ` failed.", "a: Assertion `x' failed."})
    EXPECT_FALSE(console::parse_assertion(line)) << line;
}

TEST_F(Diagnosis, WithNoEvidenceEveryBatchThatComputesIsASuspect) {
  const ItemFacts a = kernel("a", "a", "");
  const ItemFacts b = kernel("b", "b", "");
  ItemFacts empty = b;
  empty.grid = {0, 1, 1};
  add_batch({a, b, a});
  add_batch({{.name = "copy"}, a, empty});
  add_batch({{.name = "copy"}});
  add_batch({b, b});
  add_batch({a, b, a}, 1);
  EXPECT_EQ(suspects(), (Suspects{{1, "one of its kernels (a, b)"},
                                  {2, "item 1 (launch a)"},
                                  {4, "one of its 2 launches of b"},
                                  {5, "item 1 (launch b)"}}));
  EXPECT_FALSE(last.suspects(0).is_exact());
  EXPECT_TRUE(last.suspects(2).is_exact());
}

TEST_F(Diagnosis, AnAssertClearsCodeThatLacksItsText) {
  const ItemFacts plain = kernel("plain", "_Z5plainv", "");
  add_batch({plain, kernel("other", "_Z5otherv", "<source> n < 3 void other()")});
  add_batch({plain, kernel("caller", "_Z6callerv", texts)});
  EXPECT_EQ(suspects(kFromDriver), (Suspects{{2, "item 1 (launch caller)"}}));
  EXPECT_EQ(last.suspects(0).assertion(),
            "caller.cu:12: assertion `a[i] < b: c` failed in void ns::step<T>(T *) [with T = int], block: "
            "[1,0,0], thread: [3,0,0]");

  add_batch({kernel("packed", "_Z6packedv", std::nullopt)});
  EXPECT_EQ(suspects(kFromDriver).size(), 2) << "code that does not show its texts is not cleared";
  EXPECT_NE(last.suspects(0).assertion(), "");
  EXPECT_EQ(last.suspects(1).assertion(), "") << "but its client is not shown what may be another's assert";
}

TEST_F(Diagnosis, AnAssertInAKernelItselfClearsTheOtherKernelsOfItsFile) {
  const ItemFacts step = kernel("step", "_ZN2ns4stepIiEEvPT_", texts);
  add_batch({kernel("step2", "_ZN2ns5step2Ev", texts), step});
  EXPECT_EQ(suspects(kFromDriver), (Suspects{{1, "item 1 (launch step)"}}));
  add_batch({step});
  EXPECT_EQ(suspects(kFromDriver).size(), 2) << "two clients that run the kernel cannot be told apart";
}

TEST_F(Diagnosis, AnAssertsBytesCannotBreakAMessage) {
  add_batch({kernel("a", "a", "")});
  suspects("f.cu:1: a: block: [0,0,0], thread: [0,0,0] Assertion `\xff\x1b` failed.");
  EXPECT_THAT(last.suspects(0).assertion(), ::testing::HasSubstr("`?\\x1b`"));
}

}  // namespace
}  // namespace gantry::worker
