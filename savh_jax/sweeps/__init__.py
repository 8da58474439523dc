"""Parameter grids as compiled programs: sharing, chunks, sharding, resume and selection."""
