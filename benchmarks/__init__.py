"""Speed and memory, against peers on the same simulated traffic. See `python -m benchmarks -h`."""
