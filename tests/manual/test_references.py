"""What the manual names is there: pages, headings, commands, flags, files and targets."""

import re

import pytest
from manual.pages import PAGES, ROOT, blocks, commands, flags, flags_in, prose

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def links(page):
    return [link for link in re.findall(r"\]\(([^)]+)\)", prose(page)) if "://" not in link]


@each_page
def test_links_resolve(page):
    assert len(set(anchors(page))) == len(anchors(page))
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.is_file(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links(PAGES[0]))


def test_pages_that_the_code_names_exist():
    files = [file for folder in ("src", "benchmarks") for file in (ROOT / folder).rglob("*.py")]
    named = {name for file in files for name in re.findall(r"docs/[\w-]+\.md", file.read_text("utf-8"))}
    assert named
    assert {name for name in named if not (ROOT / name).is_file()} == set()


def test_the_reference_has_exactly_the_real_commands_and_flags():
    synopsis = re.sub(r"\n +", " ", blocks(ROOT / "docs" / "commands.md")[0][1])
    for name, meaning in re.findall(r"^([A-Z]+) += (.+)", synopsis, re.MULTILINE):
        synopsis = synopsis.replace(f"[{name}]", meaning)
    listed = {}
    for first, seconds, rest in re.findall(r"^crowdwise (\w+) ([a-z|]*)(.*)", synopsis, re.MULTILINE):
        for second in seconds.split("|"):
            listed[(first, second) if second else (first,)] = flags_in(rest)
    assert listed == {words: flags(command) for words, command in commands().items()}


@each_page
def test_flags_files_and_targets_in_the_text_are_real(page):
    real = commands()
    every_flag = {"--help"}.union(*map(flags, real.values()))
    for span in re.findall(r"`([^`]+)`", prose(page)):
        words = span.removeprefix("crowdwise ").split()
        named = [command for name, command in real.items() if name == tuple(words[: len(name)])]
        if named:
            assert flags_in(span) <= flags(named[0]), span
        elif span.startswith("--"):
            assert flags_in(span) <= every_flag, span
        elif words[0] == "make":
            assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text(), span
        elif span.startswith("python benchmarks/"):
            source = (ROOT / words[1]).read_text("utf-8")
            assert all(f'"{flag}"' in source for flag in flags_in(span)), span
        for path in re.findall(r"\b(?:src|tests|benchmarks)/[\w/.]*", span):
            assert (ROOT / path).exists(), span
