"""The benchmarks. Without this file, the `benchmarks` that trackintel installs would hide them."""
