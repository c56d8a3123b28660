"""The rows of `benchmarks.functions`: our calls, what a user would write instead, and their inputs."""
