"""A set's files as they were published."""

import tarfile
from pathlib import Path, PurePosixPath

from torch.hub import download_url_to_file

from graphclean.errors import InputError


def fetch(url: str, folder: Path) -> Path:
    """The file of that name in `folder`, downloaded unless it is there."""
    path = folder / url.rpartition("/")[2]
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        try:
            download_url_to_file(url, str(path))
        except OSError as error:
            raise InputError(f"{url} cannot be downloaded ({error}). Save it as {path}, and run again.") from error
    return path


def members(archive: Path) -> dict[str, bytes]:
    """The files of a tar archive, by their last names. Nothing is unpacked to disk."""
    try:
        with tarfile.open(archive) as tar:
            return {PurePosixPath(entry.name).name: file.read() for entry in tar if (file := tar.extractfile(entry))}
    except (tarfile.TarError, EOFError) as error:
        raise InputError(f"{archive} is not a whole tar archive. Remove it, and run again.") from error
