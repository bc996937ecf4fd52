from graphclean.cli import app

app(prog_name="graphclean")
