"""Refuse circles of imports between files, and the uses of private names that ruff does not see."""

import ast
import graphlib
import sys
from collections.abc import Iterator
from pathlib import Path

import grimp

PACKAGE = "geoevent_nb"
RENDERERS = f"{PACKAGE}.views.results."  # A result imports its renderer when it is asked to draw itself.

# Still to be mended. Add nothing.
KNOWN: set[str] = set()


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


if __name__ == "__main__":
    sys.exit("\n".join(sorted({*circles(), *private_names()} - KNOWN)) or 0)
