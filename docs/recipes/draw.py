"""Draws the pictures of the recipes again. It needs `estep` and `chromium` on the path.

`![..](recipes/NAME.png "WORDS")` is the figure of NAME.html whose caption has those words.
"""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
#: The page's column and its margins, in pixels.
WIDTH = 768


def chromium(page: Path, *options: str) -> str:
    flags = ["--headless", "--hide-scrollbars", "--disable-background-networking"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = ["chromium", *flags, *options, page.as_uri()]
    return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)


def draw(page: Path, words: str, picture: Path) -> None:
    html = page.read_text("utf-8")
    figures = re.findall(r"<figure[^>]*>(.*?)<figcaption>(.*?)</figure>", html, re.DOTALL)
    panels = next(panels for panels, caption in figures if words in caption)
    alone = page.with_name("figure.html")
    alone.write_text(
        f'{html.partition("<body>")[0]}<body style="width: {WIDTH}px; padding: 16px">{panels}'
        "<script>document.title = document.body.offsetHeight</script>",
        "utf-8",
    )
    (height,) = re.findall(r"<title>(\d+)</title>", chromium(alone, "--dump-dom"))
    size = [f"--window-size={WIDTH},{height}", "--force-device-scale-factor=1.5"]
    chromium(alone, *size, f"--screenshot={picture}")


def main() -> None:
    recipes = (HERE.parent / "recipes.md").read_text("utf-8").partition("\n## ")[2]
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(HERE, Path(scratch, "recipes"))
        for line in re.findall(r"^estep .*", recipes.replace("\\\n", ""), re.MULTILINE):
            subprocess.run(shlex.split(line), cwd=folder, check=True, stdout=subprocess.DEVNULL)
        for name, words in re.findall(r'\(recipes/(\w+)\.png "(.*?)"\)', recipes):
            draw(folder / f"{name}.html", words, HERE / f"{name}.png")


if __name__ == "__main__":
    main()
