"""Files, pipes and the standard streams, compressed or not."""

import codecs
import errno
import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, BinaryIO, cast

FilePath = str | os.PathLike[str]
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
STANDARD_OUTPUT = "standard output"
CACHED_BYTES = 1 << 24  # of a long output; a shorter one stays in memory for its next reader
_STANDARD_DESCRIPTORS = {"/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}


def input_name(path: FilePath) -> str:
    """What messages call an input."""
    return "standard input" if path == "-" else os.fsdecode(path)


@contextmanager
def naming_file(name: str) -> Iterator[None]:
    """The system names a file that it cannot open, but not one that it cannot read or write."""
    try:
        yield
    except OSError as error:
        if error.strerror and error.filename is None:
            error.filename = name
        raise


@contextmanager
def open_input(path: FilePath) -> Iterator[io.BufferedReader]:
    """The bytes of a file, of a pipe, or of standard input for "-".

    gzip, bzip2, xz and zstd are known by their content, whatever the name, and are undone. If they
    are cut short or damaged, reading raises a ValueError that names the file.
    """
    from xopen import xopen

    with ExitStack() as stack:
        source = sys.stdin.buffer
        if path != "-":
            named = stack.enter_context(open(os.fspath(path), "rb", buffering=0))
            # Given a name, xopen would trust its suffix, which browsers keep when they decompress.
            source = stack.enter_context(open(named.fileno(), "rb", closefd=False))
        stream = xopen(source, "rb", threads=0)
        if stream is not source:
            stack.enter_context(stream)
            source = stack.enter_context(io.BufferedReader(_Decompressed(stream, input_name(path))))
        yield cast(io.BufferedReader, source)


class _Decompressed(io.RawIOBase):
    """Gives one error for damage, where each compression library has several of its own."""

    def __init__(self, stream: Any, name: str) -> None:
        self._stream, self._name = stream, name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._stream.readinto(memoryview(buffer)[: 1 << 17])  # its copy stays in cache
        except MemoryError:
            raise
        except Exception as error:
            raise ValueError(
                f"{self._name} is compressed, but is cut short or damaged ({error})."
            ) from None


def line_blocks(stream: io.BufferedIOBase, size: int, at_cr: bool = True) -> Iterator[memoryview]:
    """Blocks of whole lines, of about `size` bytes, without any UTF-8 byte order mark.

    A line ends with LF, CRLF or, if `at_cr`, CR, or with the file. Each block is a view of one
    buffer, which the next overwrites.
    """
    buffer, held, first = bytearray(max(size, len(codecs.BOM_UTF8))), 0, True
    while count := stream.readinto(memoryview(buffer)[held:]):
        held += count
        if held < len(buffer):
            continue
        # A CR at the very end may be half of a CRLF.
        end = buffer.rfind(b"\n") + 1 or (buffer.rfind(b"\r", 0, held - 1) + 1) * at_cr
        if end:
            yield _without_mark(buffer, end, first)
            held, first = held - end, False
            buffer[:held] = buffer[end:]
        else:
            buffer = buffer + bytes(held)
    if held:
        yield _without_mark(buffer, held, first)


def _without_mark(buffer: bytearray, end: int, first: bool) -> memoryview:
    marked = first and buffer.startswith(codecs.BOM_UTF8, 0, end)
    return memoryview(buffer)[len(codecs.BOM_UTF8) * marked : end]


@contextmanager
def open_output(path: FilePath, *, compress: bool = True) -> Iterator[BinaryIO]:
    """A stream whose bytes replace the file at `path` at once, if the block ends without an error.

    Standard output ("-"), devices and pipes are written directly. With `compress`, a name that
    ends in one of COMPRESSED_SUFFIXES is compressed.
    """
    name = os.fsdecode(path)
    suffix = os.path.splitext(name)[1].lower()
    with naming_file(STANDARD_OUTPUT if name == "-" else name), _destination(name) as file:
        if compress and suffix in COMPRESSED_SUFFIXES:
            from xopen import xopen

            with xopen(file, "wb", threads=0, format=suffix[1:]) as compressed:
                yield compressed
        else:
            yield file


def write_behind(file: BinaryIO) -> None:
    """Send a long file's earlier bytes to the disk, so that it neither waits for all of them at its
    end nor crowds other files out of the system's cache."""
    with suppress(OSError, AttributeError):  # a pipe, or a system without the call
        if (earlier := os.fstat(file.fileno()).st_size - CACHED_BYTES) > 0:
            os.posix_fadvise(file.fileno(), 0, earlier, os.POSIX_FADV_DONTNEED)


def check_output(path: str | None, inputs: Iterable[str]) -> None:
    """Refuse, before any work is done, an output that is an input or cannot be written."""
    if path is None or path == "-":
        return
    if os.path.isdir(path):
        raise ValueError(f"The output {path} is a folder. Name a file.")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise ValueError(f"The folder of the output {path} does not exist.")
    for name in inputs:
        with suppress(OSError):  # a missing input is reported when it is opened
            read = os.fstat(sys.stdin.fileno()) if name == "-" else os.stat(name)
            if os.path.isfile(path) and os.path.samestat(read, os.stat(path)):
                raise ValueError(f"The output {path} is also an input, so it is not replaced.")
    _check_writable(path)


def _check_writable(name: str) -> None:
    """Raise what `open_output` would on opening a file, and leave everything as it is."""
    with naming_file(name):
        if (descriptor := _descriptor(name)) is not None:
            os.write(descriptor, b"")
        elif not _is_special(name):
            with suppress(FileNotFoundError):
                os.stat(name)  # the name may be too long, or a loop of links
            with _draft(name) as file:
                file.write(b"\0")  # or the disk be full already
        elif not os.access(name, os.W_OK):  # opening a pipe would end its reader's input
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


def _descriptor(name: str) -> int | None:
    found = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", _STANDARD_DESCRIPTORS.get(name, name))
    return int(found[1]) if found else None


def _is_special(name: str) -> bool:
    return not os.path.basename(name) or (os.path.exists(name) and not os.path.isfile(name))


@contextmanager
def _destination(name: str) -> Iterator[BinaryIO]:
    descriptor = _descriptor(name)
    if name == "-":
        sys.stdout.flush()
        if isinstance(sys.stdout.buffer, io.FileIO):  # as with python -u; it may write only a part
            descriptor = sys.stdout.fileno()
    if descriptor is not None:  # opening it anew would empty a file that the shell appends to
        with open(descriptor, "wb", closefd=False) as file:
            yield file
    elif name == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif _is_special(name):
        with open(name, "wb") as file:
            yield file
    else:
        with _draft(name) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            file.close()
            os.replace(file.name, os.path.realpath(name))


@contextmanager
def _draft(name: str) -> Iterator[BinaryIO]:
    """A new file beside the one it is to replace. It is removed unless it has been renamed."""
    target = os.path.realpath(name)
    earlier = os.stat(target) if os.path.exists(target) else None
    if earlier and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), name)
    draft = os.path.join(os.path.dirname(target), f".fastlogit-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if earlier:
                _copy_access(earlier, draft)
            yield file
    except OSError as error:
        if error.filename == draft:
            raise OSError(error.errno, error.strerror, name) from None
        raise
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _copy_access(earlier: os.stat_result, draft: str) -> None:
    # Only some users may give a file away, and only some file systems keep modes.
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(draft, -1, earlier.st_gid)
            os.chown(draft, earlier.st_uid, -1)
    with suppress(OSError):
        os.chmod(draft, stat.S_IMODE(earlier.st_mode))
