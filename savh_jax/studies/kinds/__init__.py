"""The kinds of experiment that a config can name. `runs.running.KINDS` lists them."""
