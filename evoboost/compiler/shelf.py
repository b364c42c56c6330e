"""Keeps compiled programs on disk, so that a later process need not compile them again.

A program is filed under its lowered text. A call that holds only evoboost's own parts also gets an
index card, by which a later process finds the program without even tracing it.

JAX's own cache is one setting for the whole process, which evoboost leaves to the user.
"""

import contextlib
import ctypes
import functools
import hashlib
import itertools
import os
import pickle
import platform
import tempfile
import zlib
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import platformdirs
from jax.experimental import serialize_executable
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal  # pyright: ignore
from jax.stages import Compiled, Lowered, Traced
from jaxlib import lapack
from jaxtyping import PyTree

from evoboost.compiler.capacity import capacity
from evoboost.compiler.identity import code_in_memory, edited, name_of_call
from evoboost.compiler.options import Options
from evoboost.compiler.singletons import serialise

FOLDER = "EVOBOOST_CACHE_DIR"
MOST_BYTES = 200_000_000
LARGEST_PROGRAM = 5_000_000  # in bytes; a larger one has captured a user's table
TRIM_EVERY = 32  # files stored

_stored = itertools.count()


class Program(NamedTuple):
    """A function from arrays to a list of arrays, and its result with `...` in their places."""

    executable: Compiled
    outline: PyTree


class _Card(NamedTuple):
    """Where a call's program is filed, and the code that it was traced from."""

    code: dict[str, str]
    file: str
    trees: tuple[PyTree, PyTree]
    output_types: list[np.dtype]
    outline: PyTree


def compile_or_load(
    call: object, trace: Callable[[], tuple[Traced, PyTree]], options: Options
) -> Program:
    """The program from the shelf or, failing that for any reason, from the compiler.

    `call` holds all that decides the program, and `trace` gives it with its outline.
    """
    folder, index = _folder(), None
    code = code_in_memory() if folder else {}  # before any trace, so that an edit is noticed
    if folder is not None and (name := name_of_call(call)) is not None:
        # Tracing is what checks that a call fits in memory.
        index = folder / _digest((name, capacity()), options).hexdigest()
        with contextlib.suppress(Exception):
            card = pickle.loads(_read(index))
            if all(code.get(module, digest) == digest for module, digest in card.code.items()):
                return _load(folder, card)
    traced, outline = trace()
    lowered = traced.lower()
    file = folder and _file_name(traced, lowered, options)
    if folder is None or file is None:
        return Program(_compile(lowered, options), outline)
    types = [own.dtype for own in lowered.out_info]
    card = _Card({}, file, (lowered.in_tree, lowered.out_tree), types, outline)
    try:
        program = _load(folder, card)
    except Exception:
        program = Program(_compile(lowered, options), outline)
        with contextlib.suppress(Exception):
            _store(folder / file, serialise(program.executable))
    if index is not None:
        card = card._replace(code=code_in_memory())  # tracing may have imported more
        with contextlib.suppress(Exception):
            _store_card(index, card)
    return program


def _compile(lowered: Lowered, options: Options) -> Compiled:
    program = lowered.compile(dict(options) or None)  # pyright: ignore[reportArgumentType]
    # glibc would keep the compiler's freed memory, which is twice what the programs take.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
    return program


def _load(folder: Path, card: _Card) -> Program:
    content = _read(folder / card.file)
    if b"lapack_" in content:  # JAX 0.10 sets LAPACK up while lowering, and crashes without that
        lapack.prepare_lapack_call("potrf", np.dtype(np.float32))
    executable = serialize_executable.deserialize_and_load(content, *card.trees)
    if [own.dtype for own in executable.out_info] != card.output_types:
        raise TypeError("The type of a key has not survived pickling.")
    return Program(executable, card.outline)


def _store_card(index: Path, card: _Card) -> None:
    """Only if its code is surely the code that was traced, and it comes back the same."""
    content = pickle.dumps(card)
    if not edited.is_set() and jax.tree.flatten(pickle.loads(content)) == jax.tree.flatten(card):
        _store(index, content)


def _file_name(traced: Traced, lowered: Lowered, options: Options) -> str | None:
    """The file of this very program; None if it is not to be kept."""
    text, constants = lowered.as_text(), list(_constants(traced.jaxpr))
    size = len(text) + sum(constant.nbytes for constant in constants)
    if size > LARGEST_PROGRAM or "callback" in text:  # a callback is an address in this process
        return None
    # The text may leave out constants and unused arguments, and does not say which arrays are keys.
    digest = _digest((text, traced.jaxpr.in_avals, traced.jaxpr.out_avals), options)
    for constant in constants:
        digest.update(constant.tobytes())
    return digest.hexdigest()


def _digest(program: object, options: Options) -> "hashlib._Hash":
    """Of a program under these settings, on this kind of machine."""
    settings = options, os.environ.get("XLA_FLAGS"), sorted(jax.config.values.items())
    return hashlib.sha256(repr((program, settings, _machine())).encode())


def _constants(program: ClosedJaxpr | Jaxpr) -> Iterator[np.ndarray]:
    """The arrays that a program has captured, at any depth."""
    jaxpr = program.jaxpr if isinstance(program, ClosedJaxpr) else program
    used = [*jaxpr.outvars, *(var for equation in jaxpr.eqns for var in equation.invars)]
    literals = [var.val for var in used if isinstance(var, Literal)]
    for value in [*getattr(program, "consts", ()), *literals]:
        is_key = isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key)
        yield np.asarray(jax.random.key_data(value) if is_key else value)
    for part in jax.tree.leaves([equation.params for equation in jaxpr.eqns]):
        if isinstance(part, ClosedJaxpr | Jaxpr):
            yield from _constants(part)


def _folder() -> Path | None:
    settings = jax.config.values
    if settings["jax_compilation_cache_dir"] or not settings["jax_enable_compilation_cache"]:
        return None
    default = platformdirs.user_cache_path("evoboost", appauthor=False)
    folder = Path(os.environ.get(FOLDER) or default, "programs")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return None
    # Loading a program runs its code, so nobody else may be able to write there.
    is_own = os.name == "nt" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)
    return folder if is_own else None


@functools.cache
def _machine() -> tuple[object, ...]:
    """The hosts of a cluster share a home folder, but not always their instructions."""
    from numpy._core._multiarray_umath import __cpu_features__  # pyright: ignore

    device, versions = jax.devices()[0], (jax.__version__, metadata.version("jaxlib"))
    return (
        versions,
        platform.python_version(),
        device.device_kind,
        device.client.platform_version,
        __cpu_features__,
    )


def _read(entry: Path) -> bytes:
    content = zlib.decompress(entry.read_bytes())  # which also verifies a checksum
    entry.touch()
    return content


def _store(entry: Path, content: bytes) -> None:
    """Whole or not at all, whatever other processes do. What a kill leaves is trimmed in time."""
    with tempfile.NamedTemporaryFile(dir=entry.parent, delete=False) as file:
        file.write(zlib.compress(content, 1))
    os.replace(file.name, entry)
    if next(_stored) % TRIM_EVERY == 0:
        _trim(entry.parent)


def _trim(folder: Path) -> None:
    """Delete the files that were used longest ago."""
    files = [(path.stat(), path) for path in folder.iterdir()]
    files.sort(key=lambda file: -file[0].st_mtime)
    totals = itertools.accumulate(status.st_size for status, _ in files)
    for total, (_, path) in zip(totals, files, strict=True):
        if total > MOST_BYTES:
            path.unlink(missing_ok=True)
