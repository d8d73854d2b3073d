"""Links lead somewhere, and to every page of the manual."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

from harness.broker import REPOSITORY
from manual.markdown import PAGES, anchors, links


def targets(page):
    """The file and anchor of each link within the repository."""
    for link in map(urlsplit, links(page)):
        if not link.scheme:
            path = Path(page).parent / unquote(link.path) if link.path else page
            yield os.path.normpath(path), link.fragment


def test_every_link_has_its_file_and_heading():
    broken = [
        f"{page}: {path}#{anchor}"
        for page in PAGES
        for path, anchor in targets(page)
        if not (REPOSITORY / path).exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_links_to_every_page_of_the_manual():
    manual = {page for page in PAGES if page.startswith("docs/")}
    assert manual
    assert manual - {path for path, _ in targets("README.md")} == set()
