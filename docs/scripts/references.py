"""Writes the command reference and the Python reference from the code.

    python docs/scripts/references.py

Signatures are read from the source, so that the pages do not depend on the version of any library.
"""

import ast
import inspect
import re
from pathlib import Path

from typer.main import get_command

import crowdwise
from crowdwise.cli import app

FOLDER = Path(__file__).parents[1] / "reference"
WIDTH = 100
NOTICE = "This page is generated from the code by `python docs/scripts/references.py`. Do not edit it."

COMMANDS = f"""# Commands

{NOTICE}

Commands print data as CSV on standard output, and print messages and progress bars on standard error. A
mistake in a file or an option gives one message and the exit status 2. You can write a share as `0.05` or as
`5%`. `python -m crowdwise` is the same as `crowdwise`, and every command takes `--help`."""

PYTHON = f"""# Python reference

{NOTICE}

You can import every name on this page from `crowdwise`, except for the base classes at its end. Everything in
the subpackages is internal. [Fitting in Python](estimators.md) and [Campaigns](campaigns.md#in-python) have
examples."""


def commands(group, path=()):
    """Every command by its words, such as ("annotator", "pause")."""
    found = {}
    for name, command in group.commands.items():
        words = (*path, name)
        found |= commands(command, words) if hasattr(command, "commands") else {words: command}
    return found


def command_page():
    named = {" ".join(words): command for words, command in commands(get_command(app)).items()}
    parts = [COMMANDS, _contents(named)]
    for name, command in named.items():
        usage = [_spelling(one) for one in command.params if one.required]
        usage += ["[OPTIONS]"] * (len(usage) < len(command.params))
        rows = [f"| `{_cell(_spelling(one))}` | {_cell(_meaning(one))} |" for one in command.params]
        parts += [
            f"## {name}",
            inspect.cleandoc(command.help),
            f"```text\ncrowdwise {name} {' '.join(usage)}\n```",
            "\n".join(["| Argument or option | Meaning |", "|---|---|", *rows]),
        ]
    return "\n\n".join(parts) + "\n"


def _spelling(parameter):
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    return " ".join(filter(None, [parameter.opts[0], parameter.metavar]))


def _meaning(parameter):
    words = re.sub(r"\[default: (.+?)\]", r"The default is `\1`.", parameter.help)
    if parameter.show_default and str(parameter.default) not in ("None", "False"):
        words += f" The default is `{parameter.default}`."
    if parameter.envvar:
        words += f" The environment variable `{parameter.envvar}` also sets it."
    return words


def _cell(text):
    return text.replace("|", r"\|")


def _contents(names):
    return " · ".join(f"[{name}](#{name.lower().replace(' ', '-')})" for name in names)


def python_page():
    public = {name: getattr(crowdwise, name) for name in sorted(crowdwise.__all__)}
    classes = [one for one in public.values() if inspect.isclass(one)]
    bases = {base.__name__: base for one in classes for base in _bases(one) if base not in classes}
    parts = [PYTHON, _contents(public)]
    for name, thing in (public | bases).items():
        parts += [f"## {name}", *(_class(thing) if inspect.isclass(thing) else _function(_source(thing)))]
    return "\n\n".join(parts) + "\n"


def _bases(cls):
    return [base for base in cls.__mro__[1:] if base.__module__.startswith("crowdwise.")]


def _source(thing):
    return ast.parse(inspect.getsource(thing)).body[0]


def _class(cls):
    node = _source(cls)
    fields = [
        ast.unparse(one)
        for one in node.body
        if isinstance(one, ast.AnnAssign) and one.target.id[0] != "_" and "ClassVar" not in ast.unparse(one)
    ]
    methods = {one.name: one for one in node.body if isinstance(one, ast.FunctionDef)}  # The last overload.
    parts = [_code(cls.__name__, fields)] if fields else []
    if "__init__" in methods and "create" not in methods:
        parts = [_code(cls.__name__, _parameters(methods["__init__"]))]
    parts += _prose(node)
    if links := [f"[{base.__name__}](#{base.__name__.lower()})" for base in _bases(cls)]:
        parts.append(f"It inherits from {' and '.join(links)}.")
    for name, method in methods.items():
        if name[0] != "_" and not (ast.get_docstring(method) or "").startswith("Internal"):
            parts += [f"### {cls.__name__}.{name}", *_function(method)]
    return parts


def _function(node):
    returns = ast.unparse(node.returns)
    if any(ast.unparse(one).endswith("property") for one in node.decorator_list):
        return [f"```python\n{node.name}: {returns}\n```", *_prose(node)]
    return [_code(node.name, _parameters(node), f" -> {returns}"), *_prose(node)]


def _parameters(node):
    given = node.args
    defaults = [None] * (len(given.args) - len(given.defaults)) + given.defaults

    def spelt(arguments, values):
        return [
            ast.unparse(one) + (f" = {ast.unparse(value)}" if value else "")
            for one, value in zip(arguments, values, strict=True)
            if one.arg not in ("self", "cls")
        ]

    star = [f"*{ast.unparse(given.vararg)}"] if given.vararg else ["*"] * bool(given.kwonlyargs)
    rest = [f"**{ast.unparse(given.kwarg)}"] if given.kwarg else []
    return spelt(given.args, defaults) + star + spelt(given.kwonlyargs, given.kw_defaults) + rest


def _code(name, parameters, end=""):
    line = f"{name}({', '.join(parameters)}){end}"
    if len(line) > WIDTH:
        line = f"{name}(\n" + "".join(f"    {one},\n" for one in parameters) + f"){end}"
    return f"```python\n{line}\n```"


def _prose(node):
    """The docstring, with its lines of the form `name, name: meaning` as a list."""
    text = re.sub(r"\n +", " ", ast.get_docstring(node) or "")
    names = re.compile(r"^[a-zA-Z_]+(, [a-z_]+)*(?=(, or by the name `\w+`)?: )", re.MULTILINE)
    return [names.sub(lambda found: "- `" + found[0].replace(", ", "`, `") + "`", text)] if text else []


PAGES = {FOLDER / "commands.md": command_page, FOLDER / "python.md": python_page}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), "utf-8")
