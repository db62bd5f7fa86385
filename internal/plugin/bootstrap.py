"""Import the server from the sources that the program put in the environment, and run it."""

import importlib.abc
import importlib.util
import json
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

PACKAGE = "advgap_server"
SOURCES = json.loads(os.environ.pop("ADVGAP_SERVER"))


class Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, *_: object) -> "ModuleSpec | None":
        is_ours = name.partition(".")[0] == PACKAGE
        return importlib.util.spec_from_loader(name, self, is_package=name == PACKAGE) if is_ours else None

    def exec_module(self, module: ModuleType) -> None:
        path = f"advgap/_server/{module.__name__.partition('.')[2] or '__init__'}.py"
        exec(compile(SOURCES[path], path, "exec"), vars(module))  # noqa: S102


sys.meta_path.insert(0, Importer())
importlib.import_module(PACKAGE + ".main").main(sys.argv[1])
