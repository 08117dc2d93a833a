"""Keep a saved file of each specimen that has none yet. Existing files are never rewritten."""

from pathlib import Path

from rbridge.results.archive import FORMAT_VERSION
from tests.specimens import all_specimens

if __name__ == "__main__":
    folder = Path(__file__).parent / f"v{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for name, make in all_specimens().items():
        if not (path := folder / f"{name.split('-')[0]}.rbridge").exists():
            make().save(path)
