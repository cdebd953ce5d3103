"""A long run of `serve` over a busy lake. `scripts/soak` starts it."""
