"""Embeddings on disk, keyed by the encoder and the example's content."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import platformdirs

FILE = "embeddings.sqlite"


def cache_folder() -> Path:
    """`GRAPHCLEAN_CACHE`, or else the user's cache folder."""
    return Path(os.environ.get("GRAPHCLEAN_CACHE") or platformdirs.user_cache_dir("graphclean")).expanduser()


def clear_cache() -> int:
    """Deletes the cached embeddings, and nothing else in their folder. Returns the bytes that this frees."""
    sizes = {path: path.stat().st_size for path in cache_folder().glob(f"{FILE}*")}
    for path in sizes:
        path.unlink()
    return sum(sizes.values())


class Cache:
    """The embeddings of one encoder. Each write is a transaction, so a kill or a second run does no harm."""

    def __init__(self, connection: sqlite3.Connection, encoder: bytes) -> None:
        self.connection, self.encoder = connection, encoder

    def get(self, content: bytes) -> bytes | None:
        """The embedding stored for `content`."""
        found = self.connection.execute(
            "SELECT vector FROM embeddings WHERE key = ?", [self.encoder + content]
        ).fetchone()
        return found and found[0]

    def put(self, pairs: Iterable[tuple[bytes, bytes]]) -> None:
        """Stores pairs of content and embedding."""
        with self.connection:
            rows = ((self.encoder + content, vector) for content, vector in pairs)
            self.connection.executemany("INSERT OR IGNORE INTO embeddings VALUES (?, ?)", rows)


@contextmanager
def open_cache(encoder: bytes | None, notices: list[str]) -> Iterator[Cache | None]:
    """The cache of the encoder with this fingerprint. There is none without a fingerprint or a place to write."""
    connection = None
    if encoder is not None:
        try:
            cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            connection = sqlite3.connect(cache_folder() / FILE, timeout=120)
            connection.execute("CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB)")
        except (OSError, sqlite3.Error) as error:
            notices.append(
                f"Embeddings were not cached in {cache_folder()} ({error}). Set GRAPHCLEAN_CACHE to another folder."
            )
            connection = None
    if encoder is None or connection is None:
        yield None
    else:
        with closing(connection):
            yield Cache(connection, encoder)
