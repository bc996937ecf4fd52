"""Accuracy on texts under symmetric, pair and human noise, over a transformer's embeddings."""

from functools import partial

from experiments import tables
from experiments.study import Script

CASES = [f"trec6/{noise}" for noise in ("sym20", "sym50", "sym80", "pair10", "pair20", "pair30", "pair40")]
CASES += ["sst2/sym20", "sst2/sym40", "agnews/sym50", "agnews/human*", "dbpedia/sym50"]

SCRIPT = Script(
    __doc__, lambda study: study.jobs(study.methods), partial(tables.comparison, "text"), CASES, quick={"epochs": None}
)

if __name__ == "__main__":
    SCRIPT.main()
