"""Refuse circles of imports between files, private names that ruff does not see, and tests of a processor's class."""

import ast
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import grimp

import geoevent_nb

PACKAGE = "geoevent_nb"
RENDERERS = f"{PACKAGE}.views.results."  # A result imports its renderer when it is asked to draw itself.


def circles() -> Iterator[str]:
    """Type-only imports count, and so do those inside functions."""
    graph = grimp.build_graph(PACKAGE, cache_dir=None)
    imports = {
        module: [
            other
            for other in sorted(graph.find_modules_directly_imported_by(module))
            if module.startswith(f"{PACKAGE}.views.") or not other.startswith(RENDERERS)
        ]
        for module in sorted(graph.modules)
    }
    while True:
        try:
            graphlib.TopologicalSorter(imports).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1]
            yield f"A circle of imports: {', '.join(sorted(set(circle)))}".replace(f"{PACKAGE}.", "")
            imports[circle[1]].remove(circle[0])


def private_names() -> Iterator[str]:
    """Those that are imported, or looked for with `getattr` and `hasattr`."""
    for path in sorted(Path(PACKAGE).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.ImportFrom(module, aliases):
                    names = [*(module or "").split("."), *(alias.name for alias in aliases)]
                case ast.Call(ast.Name("getattr" | "hasattr"), [_, ast.Constant(str(name)), *_]):
                    names = [name]
                case _:
                    continue
            for name in names:
                if name.startswith("_") and not name.startswith("__"):
                    yield f"{path.as_posix()} uses {name}, which is private"


def class_tests() -> Iterator[str]:
    """Outside `processors/`, code asks a node what it does, and never which processor it is."""
    public = (getattr(geoevent_nb, name) for name in dir(geoevent_nb))
    processors = {
        each.__name__
        for each in public
        if isinstance(each, type) and each.__module__.startswith(f"{PACKAGE}.processors.")
    }
    for path in sorted(set(Path(PACKAGE).rglob("*.py")) - set(Path(PACKAGE, "processors").rglob("*.py"))):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.Call(ast.Name("isinstance" | "issubclass"), [_, tested]) | ast.MatchClass(tested):
                    pass
                case ast.Compare(left) if re.search(r"\btype\(|__class__", ast.unparse(left)):
                    tested = node
                case _:
                    continue
            for name in processors.intersection(re.findall(r"\w+", ast.unparse(tested))):
                yield f"{path.as_posix()}:{node.lineno} tests for the class {name}. Go by the node's traits"


if __name__ == "__main__":
    sys.exit("\n".join(sorted({*circles(), *private_names(), *class_tests()})) or 0)
