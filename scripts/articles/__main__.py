"""How well articles' numbers are traced, by the labels that a language model gave them.

    python scripts/articles FOLDER/* [--fit]

Each FOLDER/owner+repository holds the results.rbridge of a run against that repository's article.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from fitting import as_json, forests_of
from papers import read_paper
from scoring import counts_of
from tqdm import tqdm
from training import examples_of

from rbridge.reproducing.tracing import trees

SHARES = {
    "Computed numbers in groups that are traced": ("traced in groups", "in groups"),
    "All computed numbers that are traced": ("computed and traced", "computed"),
    "Traces of numbers that the run does not compute": ("not computed", "traced"),
    "Traces to another value that prints alike": ("another value", "traced"),
    "Planted slips that are located": ("located", "planted"),
    "The papers' own slips that differ": ("slips that differ", "slips"),
}


def scored(folder: Path) -> dict[str, float]:
    return counts_of(read_paper(folder))


def described(folder: Path) -> pd.DataFrame:
    return examples_of(read_paper(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--fit", action="store_true", help="write the review's trees anew")
    given = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        each = pool.map(described if given.fit else scored, given.folders)
        listed = list(tqdm(each, total=len(given.folders), disable=None))
    if given.fit:
        trees.FILE.write_text(as_json(forests_of(pd.concat(listed))))
        return
    table = pd.DataFrame(listed, [folder.name[:24] for folder in given.folders])
    print(table.round(3).to_string())
    for title, names in SHARES.items():
        part, whole = table[list(names)].sum()
        print(f"{title}: {part:,} of {whole:,} ({part / max(whole, 1):.1%})")
    print("Other labelled numbers that differ:", table["others that differ"].sum())
    print(f"Decoys that are traced, as a mean over the papers: {table['decoys'].mean():.1%}")


if __name__ == "__main__":
    main()
