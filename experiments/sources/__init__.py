"""Public data sets, turned into folders for `--data`. `docs/data.md` lists them."""
