from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from manual.host import Host
from manual.page import Page
from manual.site import Site


@pytest.fixture
def page(request: pytest.FixtureRequest) -> Page:
    return Page(request.param)


@pytest.fixture
def site(tmp_path: Path) -> Iterator[Site]:
    with closing(Site(tmp_path)) as made:
        yield made
    assert not [log for log in tmp_path.glob("*/*.log") if b"panicked" in log.read_bytes()]


@pytest.fixture
def host(site: Site) -> Host:
    """The reader's own."""
    return site.host("here")
