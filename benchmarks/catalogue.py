"""A benchmark is a module in a topic's folder with a `main`, whose parameters are its options."""

import ast
from importlib import import_module
from inspect import getdoc

from cyclopts import App

from benchmarks import ROOT


def catalogue():
    """Each benchmark's name and the first line of its docstring, found without importing it."""
    summaries = {}
    for path in sorted(ROOT.glob("benchmarks/*/*.py")):
        tree = ast.parse(path.read_bytes())
        if any(isinstance(node, ast.FunctionDef) and node.name == "main" for node in tree.body):
            summaries[f"{path.parent.name}.{path.stem}"] = ast.get_docstring(tree).splitlines()[0]
    return summaries


def command(name):
    module = import_module(f"benchmarks.{name}")
    described = "\n\n".join(filter(None, [module.__doc__, getdoc(module.main)]))
    app = App(name=f"python -m benchmarks {name}", help=described, version_flags=[])
    app.default(module.main)
    return app
