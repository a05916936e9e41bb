"""Fails if a release's snapshots have an item, a flag or a setting that today's do not.

Usage: snapshots.py RELEASE_FOLDER TODAYS_FOLDER
"""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

Reader = Callable[[str], Iterator[str]]

EVERY_MODEL_IS_ANY_MODEL = "impl<M: sonic_runtime::SonicModel> sonic_runtime::AnyModel for M"

# The snapshots of 0.1.0 and 0.1.1 also have the items that are hidden from the docs. Those that
# generated code needs are proved by compiling each release's bindings.
HIDDEN = re.compile(
    r"""
    sonic_runtime::(__private|job::host|convert::FixedLayout|(cores::)?Cores?)\b
    | sonic_bindings::(Implementor|Target|code|describe|element_type|expand|shape_type|source)\b
    | ::(builtin_wire_type|each_server|fetch_config|fetch_metadata|set_flag)\(
    | ::(cast|cast_mut|copy_to|flatten|nest|nest_mut)\( | ::(view|view_mut)<'a>\(&'a\ \[usize\]
    | ::(dim\(usize\)|fill\(self,\ &\[usize\]|read\(\S*::Scalar|write<S:)
    | ::(EXPECTED|INTEGER_BITS|IS_INTEGER|RANK|SIGNED):
    | TrivialClone | assert_fields_are_eq
    """,
    re.VERBOSE,
)


def items(snapshot: str) -> Iterator[str]:
    """The lines of an API snapshot."""
    yield from snapshot.split("\n---\n", 1)[1].splitlines()


def shown_items(snapshot: str) -> Iterator[str]:
    return (line for line in items(snapshot) if not HIDDEN.search(line))


def items_and_earlier_forms(snapshot: str) -> Iterator[str]:
    """Adds the lines that have changed in a way that no program can notice, as they were."""
    lines = list(items(snapshot))
    yield from lines
    # Every `SonicModel` is an `AnyModel` with the same types, so the bound has only become looser.
    # `tests/tests/api/bounds.rs` compiles generic code that has the earlier one.
    if EVERY_MODEL_IS_ANY_MODEL in lines:
        for line in lines:
            earlier = re.sub(r"(<M(?::| as) sonic_runtime::)AnyModel>", r"\1SonicModel>", line)
            if earlier != line:
                yield earlier.removesuffix(" where M: sonic_runtime::SonicModel")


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


def promises(folder: Path, read_api: Reader) -> dict[str, Counter[str]]:
    def in_each(pattern: str, read: Reader) -> Counter[str]:
        files = sorted(folder.glob(pattern))
        return Counter(f"{file.name}: {line}" for file in files for line in read(file.read_text()))

    # A setting may move to another page.
    pages = "\n".join(page.read_text() for page in folder.glob("docs/*.md"))
    return {
        "items": in_each("tests/tests/api/snapshots/*.snap", read_api),
        "flags": in_each("*/tests/*/snapshots/*__help__*.snap", flags),
        "settings": Counter(set(settings(pages))),
    }


def main(release: Path, today: Path) -> None:
    kept, problems = promises(today, items_and_earlier_forms), []
    for kind, promised in promises(release, shown_items).items():
        print(f"{promised.total()} {kind} compared")
        if not promised:
            problems.append(f"no {kind} were found in the release")
        problems += [f"gone from the {kind}: {line}" for line in promised - kept[kind]]
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
