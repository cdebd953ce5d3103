"""The benchmarks of lakemirror. `benches/run` is the way in."""
