#include "base/console.h"

#include <gmock/gmock.h>

#include <sstream>

namespace hotrow {
namespace {

TEST(Progress, HasTheShareTheTimeLeftAndTheRate) {
  EXPECT_EQ(format_progress("Epoch 0", 12, 100, 3, "it", "loss 0.5", 80),
            "Epoch 0:  12%|#         | 12/100 [00:03<00:22, 4.00it/s, loss 0.5]");
  EXPECT_EQ(format_progress("Epoch 0", 2, 2000, 5, "it", "", 80),
            "Epoch 0:   0%|          | 2/2000 [00:05<1:23:15, 2.50s/it]");
  EXPECT_EQ(format_progress("Parsing", 8, 0, 2, "MiB", "", 80), "Parsing: 8 [00:02, 4.00MiB/s]");
  EXPECT_THAT(format_progress("Epoch 0", 0, 5, 0, "it", "", 80), testing::HasSubstr("[00:00<?,"));
}

TEST(Progress, GivesUpItsGraphicFirstInANarrowTerminal) {
  EXPECT_EQ(format_progress("Epoch 0", 12, 100, 3, "it", "", 50),
            "Epoch 0:  12% 12/100 [00:03<00:22, 4.00it/s]");
  EXPECT_EQ(format_progress("Epoch 0", 12, 100, 3, "it", "loss 0.5, 90 samples/s", 60),
            "Epoch 0:  12% 12/100 [00:03<00:22, 4.00it/s, loss 0.5]");
  EXPECT_EQ(format_progress("Epoch 0", 12, 100, 3, "it", "", 9), "Epoch 0: ");
}

std::string bar_with_a_line_between(int terminal_columns) {
  std::ostringstream both;
  Console console(both, both, terminal_columns);
  ProgressBar bar(console, "Epoch 0");
  bar.show(1, 2);
  console.say("a line");
  bar.finish(2, 2);
  return both.str();
}

TEST(Progress, IsWholeLinesInALog) {
  EXPECT_THAT(bar_with_a_line_between(0),
              testing::MatchesRegex("Epoch 0:  50%[ -~]*\na line\nEpoch 0: 100%[ -~]*\n"));
}

TEST(Progress, IsErasedBeforeALineInATerminal) {
  EXPECT_THAT(bar_with_a_line_between(80), testing::HasSubstr("\r\x1b[Ka line\n\rEpoch 0: 100%"));
}

}  // namespace
}  // namespace hotrow
