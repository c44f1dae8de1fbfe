"""All the code that a user's estimator may run, so that an edit to any of it is noticed."""

import ast
import dis
import io
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.metadata import packages_distributions, version
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from cogvox.digest import digest

_INSTALLED = {"site-packages", "dist-packages"}


def code_versions(estimator: Any) -> dict[str, str]:
    """By module: an installed package's version, or else a hash of the file.

    The imports of the latter are followed, also those within functions. Nothing is imported.
    """
    pickler = _ModuleFinder(io.BytesIO())
    pickler.dump(estimator)
    waiting, seen, versions = set(pickler.modules), {"__main__"}, {}
    while waiting := waiting - seen:
        name = waiting.pop()
        seen.add(name)
        package = name.partition(".")[0]
        if package == "cogvox" or not (spec := _find(name)):  # ours has METHOD_VERSION
            continue
        waiting.add(name.rpartition(".")[0] or package)
        if not (spec.has_location and spec.origin and (file := Path(spec.origin)).is_file()):
            continue
        if package in sys.stdlib_module_names and file.is_relative_to(sys.base_prefix):
            continue
        if _INSTALLED.intersection(file.parts) and (installed := _installed_version(package)):
            versions[package] = installed
        else:
            content = file.read_bytes().replace(b"\r\n", b"\n")
            versions[name] = digest(content)
            if file.suffix == ".py":
                waiting.update(_imports(content, spec.parent))
    return versions


class _ModuleFinder(cloudpickle.Pickler):
    """Pickling visits every part of an estimator, and the code of those from a script."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def reducer_override(self, part: Any) -> Any:
        if isinstance(part, ModuleType):
            self.modules.add(part.__name__)
        elif isinstance(part, CodeType):
            self.modules.update(_imports_in_code(part))
        elif isinstance(module := getattr(part, "__module__", None), str):
            self.modules.add(module)
        return super().reducer_override(part)


def _imports_in_code(code: CodeType) -> Iterator[str]:
    module = ""
    for step in dis.get_instructions(code):
        if step.opname == "IMPORT_NAME":
            module = step.argval
            yield module
        elif step.opname == "IMPORT_FROM":
            yield f"{module}.{step.argval}"


def _imports(source: bytes, package: str | None) -> Iterator[str]:
    """What `from a import b` names may be a module or not, so both are given."""
    with suppress(SyntaxError):  # importing it will say so
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    module = resolve_name("." * node.level + (node.module or ""), package)
                    yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def _find(name: str) -> ModuleSpec | None:
    """As `importlib.util.find_spec`, which would import the module's parents."""
    if spec := getattr(sys.modules.get(name), "__spec__", None):
        return spec
    folders = None
    if parent := name.rpartition(".")[0]:
        outer = _find(parent)
        if not (outer and (folders := outer.submodule_search_locations)):
            return None
    with suppress(ImportError, KeyError, ValueError):
        return next(filter(None, (f.find_spec(name, folders) for f in sys.meta_path)), None)
    return None


@cache
def _installed_version(package: str) -> str:
    return " ".join(sorted({version(name) for name in _distributions().get(package, ())}))


_distributions = cache(packages_distributions)
