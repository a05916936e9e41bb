"""Fails if a release's snapshots have an item, a flag or a setting that today's do not.

Usage: snapshots.py API_FILE RELEASE_FOLDER TODAYS_FOLDER
"""

import re
import sys
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path

Reader = Callable[[str], Iterator[str]]


def items(lines: str) -> list[str]:
    """The lines of an API. A derived `default` spells out the type that another calls `Self`."""
    return re.sub(r"(::default\(\)) -> .*", r"\1", lines).splitlines()


def flags(snapshot: str) -> Iterator[str]:
    """The commands, arguments and flags of a help text, with their aliases and possible values."""
    for entry in re.split(r"^(?= {2,6}[^ ])", snapshot.split("\nExamples:")[0], flags=re.M)[1:]:
        spelling = re.split(r" {2}|\n", entry.strip())[0]
        if spelling.startswith("sonic-"):
            continue
        # A value's name may change. Whether there is a value may not.
        name = re.sub(r"<[^>]*>", "<…>", spelling) if spelling.startswith("-") else spelling
        yield from name.split(", ")
        lists = re.findall(r"\[(?:alias|aliases|possible values): ([^]]*)\]", entry)
        choices = [choice for found in lists for choice in found.split(", ")]
        choices += re.findall(r"^ +- ([\w-]+)(?::|$)", entry, flags=re.M)
        choices += "|".join(re.findall(r"<([^>]*\|[^>]*)>", spelling)).split("|")
        yield from (f"{name}: {choice}" for choice in choices if choice)


def settings(page: str) -> Iterator[str]:
    """The keys in a page's tables, ours and CMSSW's. Tests keep them equal to the runtime's."""
    for header, rows in re.findall(r"^(\| Key \|.* Default \|.*)\n((?:\|.*\n)+)", page, flags=re.M):
        columns = header.split("|").index(" Default ")
        for row in rows.splitlines():
            yield from re.findall(r"`(\w+)`", " ".join(row.split("|")[:columns]))


def promises(folder: Path) -> dict[str, set[str]]:
    def in_each(pattern: str, read: Reader) -> set[str]:
        files = folder.glob(pattern)
        return {f"{file.name}: {line}" for file in files for line in read(file.read_text())}

    # A setting may move to another page.
    pages = "\n".join(page.read_text() for page in folder.glob("docs/*.md"))
    return {
        "flags": in_each("*/tests/*/snapshots/*__help__*.snap", flags),
        "settings": set(settings(pages)),
    }


def without_bounds(item: str) -> str:
    """What is left of an item without its generics, its `where` clause and its supertraits."""
    item, count = item.replace("->", "→").split(" where ")[0], 1
    while count:
        item, count = re.subn(r"<[^<>]* as [^<>]*>::\w+|<[^<>]*>", "", item)
    return f"{item.split(': ')[0]} (with any bounds)"


def compared_items(api: Path, today: Path) -> tuple[set[str], set[str]]:
    """A release's items and today's, but for the differences that `changes.toml` allows."""
    changes = tomllib.loads(api.with_name("changes.toml").read_text())

    def is_listed(item: str, kind: str) -> bool:
        short = item.replace("sonic_runtime::", "")
        return any(re.search(pattern, short) for pattern in changes[kind])

    promised = {
        without_bounds(item) if is_listed(item, "redeclared") else item
        for item in items(api.read_text())
        if not is_listed(item, "removed")
    }
    snapshots = today.glob("tests/tests/api/snapshots/*.snap")
    kept = {item for file in snapshots for item in items(file.read_text().split("\n---\n", 1)[1])}
    return promised, kept | set(map(without_bounds, kept))


def main(api: Path, release: Path, today: Path) -> None:
    promised, kept, problems = promises(release), promises(today), []
    promised["items"], kept["items"] = compared_items(api, today)
    for kind, lines in promised.items():
        print(f"{len(lines)} {kind} compared")
        if not lines:
            problems.append(f"no {kind} were found in the release")
        problems += [f"gone from the {kind}: {line}" for line in sorted(lines - kept[kind])]
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
