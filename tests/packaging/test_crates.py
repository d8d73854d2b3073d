"""What would break an install from packaged crates. `scripts/check-install` makes a real one."""

import os
import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WORKSPACE = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]
INCLUSION = re.compile(
    r"""(?: include(?:_str|_bytes)?!\( \s* (?:concat!\(\s*)? (env!\("CARGO_MANIFEST_DIR"\),\s*)?
          | \#\[path \s*=\s* )
        "([^"]*)"
    """,
    re.VERBOSE,
)


def package(crate):
    return tomllib.loads((crate / "Cargo.toml").read_text())["package"]


PUBLISHED = [it for it in sorted(ROOT.glob("crates/*")) if package(it).get("publish", True)]


def unpackaged_inclusions(crate):
    """A link counts as inside, since Cargo packages what it leads to."""
    for source in [*crate.glob("src/**/*.rs"), *crate.glob("build.rs")]:
        for from_manifest, name in INCLUSION.findall(source.read_text()):
            path = Path(os.path.normpath(f"{crate if from_manifest else source.parent}/{name}"))
            if not path.is_relative_to(crate) or path.is_relative_to(crate / "tests"):
                yield name


@pytest.mark.parametrize("crate", PUBLISHED, ids=lambda crate: crate.name)
def test_a_crate_stands_alone(crate):
    assert list(unpackaged_inclusions(crate)) == []
    assert (crate / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    assert package(crate)["description"]
    assert package(crate)["exclude"] == {"workspace": True}


def test_each_way_of_reaching_outside_is_noticed(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/lib.rs").write_text("""
        include_str!("../console/inside.js");
        include_bytes!("../../a");
        include_str!(concat!("../../b/", $name));
        include!(concat!(env!("CARGO_MANIFEST_DIR"), "/../c"));
        #[path = "../tests/d.rs"]
    """)
    found = list(unpackaged_inclusions(tmp_path))
    assert found == ["../../a", "../../b/", "/../c", "../tests/d.rs"]


def test_the_crates_pin_each_other():
    ours = {name: it for name, it in WORKSPACE["dependencies"].items() if name.startswith("baton")}
    assert {it["version"] for it in ours.values()} == {"=" + WORKSPACE["package"]["version"]}
    assert set(ours) <= {crate.name for crate in PUBLISHED}
