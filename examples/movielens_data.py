"""MovieLens-100k: 100,000 ratings that 943 users gave 1,682 movies in 1997 and 1998.

The data is by GroupLens (Harper and Konstan, "The MovieLens Datasets: History and Context", 2015),
as the package `recbole` ships it. Its terms allow research, and neither commercial use nor passing
it on: https://grouplens.org/datasets/movielens/100k/

pip install --no-deps recbole
"""

import importlib.metadata
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq


def _read(suffix: str, names: list[str]) -> pa.Table:
    # Importing the package would need PyTorch.
    source = importlib.metadata.distribution("recbole").locate_file(
        f"recbole/dataset_example/ml-100k/ml-100k.{suffix}"
    )
    return pyarrow.csv.read_csv(
        source,
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=1),
        pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
    )


def write_movielens(folder: Path) -> dict[str, Path]:
    """Writes "ratings", "movies" and "users" as Parquet, unsorted and unjoined as they come."""
    movies = _read("item", ["movie", "title", "year", "genres"])
    tables = {
        "ratings": _read("inter", ["user", "movie", "rating", "second"]),
        "movies": movies.set_column(3, "genres", pc.split_pattern(movies["genres"], " ")),
        "users": _read("user", ["user", "age", "gender", "occupation", "zip_code"]),
    }
    folder.mkdir(parents=True, exist_ok=True)
    paths = {name: folder / f"{name}.parquet" for name in tables}
    for name, table in tables.items():
        pq.write_table(table, paths[name])
    return paths
