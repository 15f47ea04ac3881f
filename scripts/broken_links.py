"""Reports Markdown links, and mentions of docs pages in other files, whose file or heading does not exist."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CODE_BLOCK = re.compile(r"^ *```.*?^ *```", re.DOTALL | re.MULTILINE)
CODE_SPAN = re.compile(r"`[^`]*`")
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
RELATIVE_LINK = re.compile(r"\]\((?!\w+:)([^)\s]+)\)")
MENTION = r"\bdocs/[a-z/-]+\.md(#[a-z0-9_-]+)?"


def git(*arguments: str) -> list[str]:
    return subprocess.run(["git", *arguments], cwd=ROOT, check=True, capture_output=True, text=True).stdout.splitlines()


def prose(page: Path) -> str:
    return CODE_BLOCK.sub("", page.read_text())


def anchors(page: Path) -> set[str]:
    """The anchors that GitHub makes of a page's headings."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in HEADING.findall(prose(page))}


def resolves(link: str, start: Path) -> bool:
    """`start` is the page that holds the link, or a folder."""
    path, _, anchor = link.partition("#")
    folder = start if start.is_dir() else start.parent
    target = folder / path if path else start
    return target.exists() and (not anchor or anchor in anchors(target))


def broken_links() -> Iterator[str]:
    for name in git("ls-files", "--cached", "--others", "--exclude-standard", "*.md"):
        page = ROOT / name
        for link in RELATIVE_LINK.findall(CODE_SPAN.sub("", prose(page))):
            if not resolves(link, page):
                yield f"{name}: the link to {link} leads nowhere"
    for line in git("grep", "--untracked", "-I", "--only-matching", "--extended-regexp", MENTION):
        name, _, mention = line.partition(":")
        if not resolves(mention, ROOT):
            yield f"{name}: there is no {mention}"


if __name__ == "__main__":
    sys.exit("\n".join(broken_links()) or None)
