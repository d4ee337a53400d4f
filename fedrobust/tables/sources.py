"""Opening a path or a frame as a table. A file's first bytes tell its kind, whatever its name."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias

import polars as pl

from fedrobust.public.errors import InputError
from fedrobust.tables.delimited import DelimitedTable
from fedrobust.tables.frames import PandasTable, PolarsTable
from fedrobust.tables.limits import MAX_UNPACKED_BYTES
from fedrobust.tables.reading import Reading
from fedrobust.tables.table import Table


class PandasFrame(Protocol):
    @property
    def iloc(self) -> Any: ...


Source: TypeAlias = str | PathLike[str] | pl.DataFrame | pl.LazyFrame | PandasFrame

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file; save it as xlsx with no password, or as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it, or use gzip, bzip2, xz or zip",
    b"\x1f\x8b": "compressed twice; unpack it",
}
_UNREADABLE = (OSError, EOFError, ValueError, NotImplementedError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_SUFFIXES = ({".gz", ".bz2", ".xz", ".zip"}, {".csv", ".tsv", ".tab", ".txt", ".parquet", ".pq", ".xlsx", ".xlsm"})


def site_name(path: str | PathLike[str]) -> str:
    """The file's name without its compression and format suffixes."""
    name = Path(path)
    for suffixes in _SUFFIXES:
        if name.suffix.lower() in suffixes:
            name = Path(name.stem)
    return name.name


def describe(source: Source) -> str:
    return str(source) if isinstance(source, str | PathLike) else "the data frame"


@contextmanager
def reporting(place: str) -> Iterator[None]:
    """Whatever goes wrong with the data becomes an InputError that starts with the place."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, UnicodeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{place}: the data cannot be read, and may be damaged ({cause:.200})") from None


def open_table(source: Source, wanted: Collection[str], reading: Reading) -> Table:
    """`wanted` are the headers to look for, which tell the header row from a title."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return PolarsTable(source)
    if isinstance(source, str | PathLike):
        try:
            return _open_file(Path(source).absolute(), wanted, reading)  # Polars takes no absolute path for a URL
        except InputError:
            raise
        except _UNREADABLE as error:
            raise InputError(f"cannot read {source}: {getattr(error, 'strerror', None) or error}") from None
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return PandasTable(source)
    raise InputError(f"give a path, or a pandas or Polars data frame, not a {type(source).__name__}")


def _open_file(path: Path, wanted: Collection[str], reading: Reading) -> Table:
    content = _unpack(path if path.is_file() else _read_whole(path.open("rb")))
    start = _first_bytes(content)
    if start.startswith(b"PK\x03\x04"):
        from fedrobust.tables.workbook import WorkbookTable

        return WorkbookTable(_read_whole(_open(content)), wanted, reading)
    if start.startswith(b"PAR1\x15"):
        return PolarsTable(pl.scan_parquet(content, glob=False, hive_partitioning=False, credential_provider=None))
    for magic, kind in _UNSUPPORTED.items():
        if start.startswith(magic):
            raise InputError(f"the file is {kind}")
    if reading.encoding != "utf-8":
        try:
            content = _read_whole(_open(content)).decode(reading.encoding).encode()
        except UnicodeError:
            raise InputError(f"encoding: the file is not {reading.encoding} text; correct the reading file") from None
    return DelimitedTable(content, wanted, reading)


def _unpack(content: bytes | Path) -> bytes | Path:
    """Into memory, so that no copy of the rows is left on a disk."""
    start = _first_bytes(content)
    for magic, unpacker in _UNPACKERS.items():
        if start.startswith(magic):
            with _open(content) as file:
                return _read_whole(unpacker(file))
    if not start.startswith(b"PK\x03\x04"):
        return content
    with _open(content) as file, zipfile.ZipFile(file) as archive:
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise InputError("the zip archive has a password; unpack it first")
        if "[Content_Types].xml" in archive.namelist():
            return content
        members = [m for m in archive.infolist() if not (m.is_dir() or m.filename.startswith("__MACOSX/"))]
        if len(members) != 1:
            raise InputError(f"the zip archive holds {len(members)} files; unpack it and name one")
        return _read_whole(archive.open(members[0]))


def _open(content: bytes | Path) -> IO[bytes]:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def _first_bytes(content: bytes | Path) -> bytes:
    with _open(content) as file:
        return file.read(8)


def _read_whole(file: IO[bytes]) -> bytes:
    with file, io.BytesIO() as whole:
        while chunk := file.read(2**20):
            whole.write(chunk)
            if whole.tell() > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"the file unpacks to over the limit of {MAX_UNPACKED_BYTES >> 20} MiB; "
                    "save it as plain UTF-8 CSV, or as Parquet"
                )
        return whole.getvalue()
