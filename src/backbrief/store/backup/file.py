"""The backup file: a label, one Zstandard stream, and a seal that holds the SHA-256 of every byte before it.

The stream is a line of JSON (the manifest), then each table's rows in Postgres's COPY text format, one a line.
The label and the seal are Zstandard's skippable frames, so `zstd -dc` prints the stream.
"""

import hashlib
import io
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Annotated, cast

import zstandard
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from backbrief.schemas.errors import BackbriefError

FORMAT = 1

_NAME = b"Backbrief backup"
_SKIPPABLE = 0x184D2A5B
_LABEL_START = struct.pack("<II", _SKIPPABLE, len(_NAME) + 1) + _NAME
_SEAL_START = struct.pack("<II", _SKIPPABLE, hashlib.sha256().digest_size)
_SEAL_BYTES = len(_SEAL_START) + hashlib.sha256().digest_size
_CHUNK_BYTES = 1 << 20
# Sessions repeat each other's files and output, often megabytes apart. The window also bounds a reader's memory.
_WINDOW_LOG = 25
_COMPRESSION = zstandard.ZstdCompressionParameters.from_level(
    3, window_log=_WINDOW_LOG, enable_ldm=True, write_checksum=True
)

_Name = Annotated[str, Field(pattern=r"^[\w.+!-]{1,63}$")]


class BadBackupError(BackbriefError):
    """A file that cannot be restored. The message goes on from the file's name."""


class BackupTable(BaseModel):
    table: _Name
    columns: list[_Name]
    rows: int = Field(ge=0)


class Manifest(BaseModel):
    revision: _Name
    program: _Name
    created_at: AwareDatetime
    parts: list[BackupTable]


class _Hashing:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.digest = file, hashlib.sha256()

    def write(self, data: bytes) -> int:
        self.digest.update(data)
        return self._file.write(data)


@contextmanager
def writing(file: IO[bytes], manifest: Manifest) -> Iterator[Callable[[bytes], int]]:
    """Yields what takes the rows, in the manifest's order. Only a block that ends well is sealed."""
    hashing = _Hashing(file)
    hashing.write(_LABEL_START + bytes([FORMAT]))
    compressor = zstandard.ZstdCompressor(compression_params=_COMPRESSION)
    with compressor.stream_writer(cast(IO[bytes], hashing), closefd=False) as stream:
        stream.write(manifest.model_dump_json().encode() + b"\n")
        yield stream.write
    file.write(_SEAL_START + hashing.digest.digest())


class BackupReader:
    """Checks the whole file when it is made. Anybody can compute a seal, so the content is still not trusted."""

    def __init__(self, file: IO[bytes]) -> None:
        _verify(file)
        file.seek(len(_LABEL_START) + 1)
        decompressor = zstandard.ZstdDecompressor(max_window_size=1 << _WINDOW_LOG)
        stream = decompressor.stream_reader(file, read_across_frames=True, closefd=False)
        self._stream = io.BufferedReader(cast(io.RawIOBase, stream), _CHUNK_BYTES)
        try:
            self.manifest = Manifest.model_validate_json(self._piece())
        except ValidationError as error:
            raise BadBackupError("is damaged: its list of contents cannot be read") from error

    def rows(self, count: int) -> Iterator[bytes]:
        """Yields the next rows, in chunks that may end within one."""
        chunk = bytearray()
        while count:
            if not (piece := self._piece()):
                raise BadBackupError("is damaged: it has fewer rows than it lists")
            count -= piece.endswith(b"\n")
            chunk += piece
            if len(chunk) >= _CHUNK_BYTES or not count:
                yield bytes(chunk)
                chunk.clear()

    def require_end(self) -> None:
        if self._piece():
            raise BadBackupError("is damaged: it has more rows than it lists")

    def _piece(self) -> bytes:
        try:
            return self._stream.readline(_CHUNK_BYTES)
        except zstandard.ZstdError as error:
            raise BadBackupError("is damaged: it cannot be decompressed") from error


def _verify(file: IO[bytes]) -> None:
    left = file.seek(0, os.SEEK_END) - _SEAL_BYTES
    file.seek(0)
    label = file.read(len(_LABEL_START) + 1)
    if not label:
        raise BadBackupError("is empty")
    if not _LABEL_START.startswith(label[: len(_LABEL_START)]):
        raise BadBackupError("is not a Backbrief backup. If it has been packed or encrypted since, undo that first")
    if len(label) > len(_LABEL_START) and label[-1] > FORMAT:
        raise BadBackupError(f"was written by a newer Backbrief (format {label[-1]}). Upgrade this one")
    file.seek(0)
    digest = hashlib.sha256()
    while left > 0 and (chunk := file.read(min(left, _CHUNK_BYTES))):
        digest.update(chunk)
        left -= len(chunk)
    seal = file.read()
    if len(seal) != _SEAL_BYTES or not seal.startswith(_SEAL_START):
        raise BadBackupError("is cut short or damaged: it does not end with its checksum. Copy it again, as binary")
    if seal != _SEAL_START + digest.digest():
        raise BadBackupError("is damaged: its checksum does not match. Use another copy")
