import tempfile
from pathlib import Path

import rbridge as rb
from tests.reproducing import write_paper
from tests.specimens import marked
from tests.support import dataset

CODE = """
d <- read.csv("d.csv", row.names = 1)
`<script>m` <- lm(dist ~ speed, d)
head(d); plot(d); stop(d$dist[1])
write.csv(d, "d.csv")
"""


def reproduction():
    files = {"a.R": CODE, "d.csv": marked(dataset("datasets", "cars")).to_csv()}
    with tempfile.TemporaryDirectory() as folder:
        return rb.reproduce(write_paper(Path(folder, "paper"), files))


SPECIMENS = {"Reproduction": reproduction}
