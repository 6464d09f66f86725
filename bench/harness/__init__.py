"""What all benchmarks share: workloads, command lines, results and targets."""
