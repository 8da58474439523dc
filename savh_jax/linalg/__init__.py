"""Dense linear algebra that stays accurate in float32, under `jit` and `vmap`, on any device."""
