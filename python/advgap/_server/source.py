"""A user's file, and all that its objects are made from."""

from __future__ import annotations

import contextlib
import functools
import gc
import hashlib
import importlib.util
import os
import site
import sys
import sysconfig
import threading
import warnings
from pathlib import Path
from typing import Any

import torch

from . import randomness
from .channel import Message, Refusal, memory_of

# These read a file in C++ or Rust, where no audit hook sees it. Each takes the file's path.
UNAUDITED = {
    "torch.jit": "load",
    "torch.export": "load",
    "safetensors": "safe_open",
    "onnxruntime": "InferenceSession.__init__",
    "h5py": "File.__init__",
}


def sha256(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def weights_digest() -> str:
    """Hash the tensors and the plain settings of every module there is, however they were loaded."""
    gc.collect()
    digests = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Deprecated objects warn when they are asked for their type.
        modules = [one for one in gc.get_objects() if issubclass(type(one), torch.nn.Module)]
    for module in modules:
        plain = sorted((key, value) for key, value in vars(module).items() if isinstance(value, (int, float, str)))
        digest = hashlib.sha256(repr(plain).encode())
        for tensor in (*module.parameters(recurse=False), *module.buffers(recurse=False)):
            if (
                type(tensor) in (torch.Tensor, torch.nn.Parameter)
                and tensor.layout == torch.strided
                and not tensor.is_meta
            ):
                values = tensor.detach().cpu().contiguous()
                digest.update(memory_of(values))
        digests.append(digest.digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


class Source:
    """The objects of a file, which is imported when one is first asked for."""

    def __init__(self, path: str) -> None:
        self._path = os.path.abspath(path)
        self._read: dict[str, str] = {}
        self._written: set[str] = set()
        self._hashing = threading.local()
        installed = [
            *site.getsitepackages(),
            site.getusersitepackages(),
            *map(sysconfig.get_path, ("stdlib", "platstdlib")),
        ]
        self._foreign = tuple(
            f"{folder}/" for folder in (*installed, "/proc", "/sys", "/dev", "/etc", "/usr/share", "/usr/lib")
        )

    def find(self, name: str) -> Any:
        module, _ = self._imported
        try:
            return functools.reduce(getattr, name.split("."), module)
        except AttributeError:
            own = [key for key, value in vars(module).items() if callable(value) and not isinstance(value, type)]
            raise Refusal(
                f"the file has no {name}; its functions and modules are: {', '.join(own) or 'none'}"
            ) from None

    def identity(self) -> Message:
        return self._imported[1]

    def files(self) -> dict[str, str]:
        self._note_modules()
        return self._inputs()

    @functools.cached_property
    def _imported(self) -> tuple[Any, Message]:
        name = Path(self._path).stem
        name = f"advgap_plugin_{name}" if name in sys.modules else name
        spec = importlib.util.spec_from_file_location(name, self._path)
        assert spec is not None  # The path ends in .py.
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        for library, reader in UNAUDITED.items():
            with contextlib.suppress(ImportError):
                self._watch(library, reader)
        sys.path.insert(0, os.path.dirname(self._path))
        sys.argv = [self._path]
        sys.addaudithook(self._audit)
        randomness.seed_all(0)  # Weights that it draws are then the same in each process.
        code = compile(Path(self._path).read_bytes(), self._path, "exec", dont_inherit=True)
        exec(code, vars(module))  # noqa: S102  A cached .pyc can miss an edit.
        self._note_modules()
        return module, {"files": self._inputs(), "state": weights_digest()}

    def _note_modules(self) -> None:
        for module in list(sys.modules.values()):
            if isinstance(path := getattr(module, "__dict__", {}).get("__file__"), str):
                self._note(path)

    def _watch(self, module: str, name: str) -> None:
        """Note the files that a library's function is given."""
        *owners, last = name.split(".")
        owner = functools.reduce(getattr, owners, importlib.import_module(module))
        read = getattr(owner, last)

        @functools.wraps(read, updated=())
        def noting(*arguments: Any, **keywords: Any) -> Any:
            for argument in *arguments, *keywords.values():
                if isinstance(argument, (str, os.PathLike)):
                    self._note(os.fspath(argument))
            return read(*arguments, **keywords)

        setattr(owner, last, noting)

    def _inputs(self) -> dict[str, str]:
        return {
            path: digest for path, digest in self._read.items() if path not in self._written and os.path.exists(path)
        }

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "os.rename":
            self._written.add(os.path.abspath(os.fsdecode(arguments[1])))
        elif event == "open" and not isinstance(arguments[0], int) and not getattr(self._hashing, "now", False):
            path = os.path.abspath(os.fsdecode(arguments[0]))
            if arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self._written.add(path)
            else:
                self._note(path)

    def _note(self, path: str) -> None:
        """Hash a file the first time that it is read, unless it is no input of the user's."""
        path = os.path.abspath(path)
        is_own = path == self._path or not path.startswith(self._foreign) and not path.endswith((".pyc", ".so"))
        if path not in self._read and is_own and os.path.isfile(path) and os.access(path, os.R_OK):
            self._hashing.now = True
            try:
                self._read[path] = sha256(path)
            finally:
                self._hashing.now = False
