"""The compiled loops, and blocks of chains that run on them."""
