"""What the manual names is there: pages, headings, commands, flags, files and targets."""

import re

import pytest
from manual.pages import GENERATED, PAGES, ROOT, commands, flags, flags_in, name, prose

import crowdwise

each_page = pytest.mark.parametrize("page", PAGES, ids=name)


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


def test_every_page_is_in_a_table_of_contents():
    for page in PAGES[1:]:
        top = page.name == "README.md" or page.parent.name == "docs"
        contents = PAGES[0] if top else page.with_name("README.md")
        assert page.relative_to(contents.parent).as_posix() in links(contents), page


def test_every_picture_is_shown():
    shown = {(page.parent / link).resolve() for page in PAGES for link in links(page)}
    assert {picture.resolve() for picture in (ROOT / "docs").rglob("*.png")} <= shown


def test_pages_that_the_code_names_exist():
    files = [file for folder in ("src", "benchmarks") for file in (ROOT / folder).rglob("*.py")]
    named = {path for file in files for path in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert named
    assert {path for path in named if not (ROOT / path).is_file()} == set()


@pytest.mark.parametrize("page", GENERATED, ids=name)
def test_generated_pages_are_up_to_date(page):
    assert page.read_text("utf-8") == GENERATED[page](), "Run python docs/scripts/references.py."


def test_the_references_have_every_flag_and_public_name():
    sections = (ROOT / "docs/reference/commands.md").read_text("utf-8").split("\n## ")[1:]
    listed = {
        tuple(text.partition("\n")[0].split()): set(re.findall(r"^\| `(-[\w-]+)", text, re.MULTILINE))
        for text in sections
    }
    assert listed == {words: flags(command) for words, command in commands().items()}
    methods = {f"Campaign{method}" for method in dir(crowdwise.Campaign) if method[0] != "_"}
    public = {one.lower() for one in {*crowdwise.__all__, *methods}}
    assert public - set(anchors(ROOT / "docs/reference/python.md")) == {"campaigntask"}  # It is internal.


@each_page
def test_flags_files_and_targets_in_the_text_are_real(page):
    real = commands()
    every_flag = {"--help"}.union(*map(flags, real.values()))
    for span in re.findall(r"`([^`]+)`", prose(page)):
        words = span.removeprefix("crowdwise ").split()
        named = [command for path, command in real.items() if path == tuple(words[: len(path)])]
        if named:
            assert flags_in(span) <= flags(named[0]), span
        elif span.startswith("--"):
            assert flags_in(span) <= every_flag, span
        elif words[0] == "make":
            assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text(), span
        elif span.startswith("python benchmarks/"):
            source = (ROOT / words[1]).read_text("utf-8")
            assert all(f'"{flag}"' in source for flag in flags_in(span)), span
        for path in re.findall(r"\b(?:src|tests|benchmarks|docs)/[\w/.]*", span):
            assert (ROOT / path).exists(), span
