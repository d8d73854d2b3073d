"""The pages' Java and Rust compile."""

import os
import re
import subprocess

from harness.broker import REPOSITORY
from harness.examples import built
from manual.markdown import PAGES, steps

PACKAGES = ["baton.jms", "baton.jms.admin", "jakarta.jms", "java.util", "javax.naming"]
# What the snippets take to be at hand. The interfaces are as in Jakarta Transactions.
SURROUNDINGS = """
    interface Transaction { boolean enlistResource(javax.transaction.xa.XAResource resource); }
    interface TransactionManager { void begin(); void commit(); Transaction getTransaction(); }
    TransactionManager manager;
    javax.sql.XAConnection database;
    BatonConnectionFactory factory;
    Session session;
    jakarta.jms.Queue replies;
    Message request;
    String password;
"""


def snippets(language):
    found = [step for page in PAGES for step in steps(page) if step.language == language]
    assert found
    return found


def test_the_java_compiles(tmp_path):
    imports = "".join(f"import {package}.*;\n" for package in PACKAGES)
    methods = "".join(
        f"// {snippet}\nvoid snippet{number}() throws Exception {{\n{snippet.text}}}\n"
        for number, snippet in enumerate(snippets("java"))
    )
    source = tmp_path / "Snippets.java"
    source.write_text(f"{imports}class Snippets {{{SURROUNDINGS}{methods}}}\n")
    libraries = os.pathsep.join(map(str, (built("jms").parent / "lib").glob("*.jar")))
    quickly = ["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-proc:none"]
    subprocess.run(["javac", *quickly, "-cp", libraries, source], check=True)


def test_the_rust_is_among_the_doc_tests():
    sources = REPOSITORY / "crates/baton-client/src"
    included = re.findall(r'include_str!\("(.*)"\)', (sources / "lib.rs").read_text())
    pages = {(sources / name).resolve() for name in included}
    assert [str(it) for it in snippets("rust") if REPOSITORY / it.page not in pages] == []
