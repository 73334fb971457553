"""The recipes print what their page says, in the command and in Python."""

import re
import shlex
import shutil
from decimal import Decimal
from pathlib import Path

import pytest

from support import ROOT, run

RECIPES = (ROOT / "docs/recipes.md").read_text("utf-8").split("\n## ")[1:]
NUMBER = re.compile(r"-?\d+(\.\d+)?(e-?\d+)?")


def agrees(stated: str, found: str) -> bool:
    """A fraction may be off by one in its last digit."""
    if not ("." in stated and NUMBER.fullmatch(stated) and NUMBER.fullmatch(found)):
        return stated == found
    last_digit = Decimal(10) ** int(Decimal(stated).as_tuple().exponent)
    return abs(Decimal(stated) - Decimal(found)) <= last_digit


def begins(line: str, stated: str) -> bool:
    found, wanted = (re.findall(r"[^\s,()]+", text) for text in (line, stated))
    return len(wanted) <= len(found) and all(map(agrees, wanted, found))


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.partition("\n")[0])
def test_a_recipe_holds(recipe: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(shutil.copytree(ROOT / "docs/recipes", tmp_path / "recipes"))
    blocks = re.findall(r"```(\w+)\n(.*?)```", recipe, re.DOTALL)
    assert {language for language, _ in blocks} == {"sh", "text", "python"}
    printed = ""
    for language, code in blocks:
        if language == "sh":
            lines = code.replace("\\\n", "").splitlines()
            printed = "".join(run(*shlex.split(line)[1:]) for line in lines)
        elif language == "text":
            rest = iter(printed.splitlines())
            for stated in filter(None, code.splitlines()):
                assert any(begins(line, stated) for line in rest), f"{stated}\n\n{printed}"
        else:
            exec(f"import pandas as pd\nimport estep\n{code}", {})
