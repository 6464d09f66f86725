#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <iostream>
#include <thread>

#include "dist/job.h"

namespace hotrow {

/// Runs body(job) on `ranks` threads that form a real job over loopback. A failure of the job ends
/// the test program, as it would end a rank's process.
///
/// Where a launcher started the program as that many processes, each runs only its own rank.
template <class Body>
void run_thread_ranks(int ranks, const Body& body, double timeout = 60) {
  // The GPU bundle looks for this in a test's report, and then starts the test on several GPUs.
  testing::Test::RecordProperty("ranks", ranks);
  const JobHooks hooks{[](const std::string& note) { std::cerr << note + "\n"; },
                       [](const Failure& failure) {
                         std::cerr << failure.message + "\n";
                         _exit(1);
                       }};
  const auto run_rank = [&](const Launch& launch) {
    Job job(launch, timeout, hooks);
    job.guard([&] { body(job); });
    // A rank that left without it would look lost to those still at work.
    job.finish();
  };
  if (const Launch launch = read_launch(); ranks > 1 && launch.ranks == ranks) {
    return run_rank(launch);
  }

  const Socket listener = Socket::listen(kLoopback, 0, false);
  std::vector<std::jthread> threads;
  threads.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    threads.emplace_back([&, rank] {
      run_rank({.rank = rank,
                .ranks = ranks,
                .local_rank = rank,
                .local_ranks = ranks,
                .master_port = listener.local_port(),
                .listener = rank == 0 && ranks > 1 ? dup(listener.descriptor()) : -1});
    });
  }
}

}  // namespace hotrow
