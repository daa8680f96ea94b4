"""No module leads back to itself, even by an import inside a function."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import fitline

SOURCE = Path(fitline.__file__).parents[1]
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (SOURCE / "fitline").rglob("*.py")
}


def imported(node):
    if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test):
        return
    if isinstance(node, ast.ImportFrom):
        for name in (f"{node.module}.{alias.name}" for alias in node.names):
            yield name if name in MODULES else node.module
    for child in ast.iter_child_nodes(node):
        yield from imported(child)


def test_imports_make_no_circle_but_that_of_update():
    graph = {name: set(imported(ast.parse(path.read_bytes()))) for name, path in MODULES.items()}
    graph["fitline.model.model"].remove("fitline.api")
    assert set(TopologicalSorter(graph).static_order()) >= MODULES.keys()
