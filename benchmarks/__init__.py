"""The speed suite and the compile-scale benchmarks. docs/benchmarks.md gives the method."""
