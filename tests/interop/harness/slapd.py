"""An OpenLDAP directory, which only its `reader` may search."""

from harness.daemons import Daemon, free_ports, run
from harness.self_signed import SelfSigned

PEOPLE = "ou=people,o=test"
GROUPS = "ou=groups,o=test"
READER = "cn=reader,o=test"

# `bind_anon_dn` makes it say yes to an empty password, as Active Directory does.
CONFIG = """\
include /etc/ldap/schema/core.schema
moduleload back_mdb
allow bind_anon_dn
TLSCertificateFile {tls.certificate}
TLSCertificateKeyFile {tls.key}
database mdb
suffix o=test
directory {folder}
dbnosync
access to attrs=userPassword by * auth
access to * by dn.exact={reader} read by * auth
"""


class Slapd(Daemon):
    """`people` has a uid for each common name, and `groups` the common names of its members."""

    def __init__(self, folder, password, people, groups):
        port, tls_port = free_ports(2)
        self.url = f"ldap://127.0.0.1:{port}"
        self.tls_url = f"ldaps://127.0.0.1:{tls_port}"
        self.tls = SelfSigned(folder)
        self.password_file = folder / "reader.password"
        self.password_file.write_text(f"reader-{password}\n")
        config = folder / "slapd.conf"
        config.write_text(CONFIG.format(tls=self.tls, folder=folder, reader=READER))

        entries = [
            "dn: o=test\nobjectClass: organization",
            f"dn: {PEOPLE}\nobjectClass: organizationalUnit",
            f"dn: {GROUPS}\nobjectClass: organizationalUnit",
            f"dn: {READER}\nobjectClass: person\nsn: -\nuserPassword: reader-{password}",
        ]
        entries += [
            f"dn: cn={name},{PEOPLE}\nobjectClass: person\nobjectClass: uidObject\n"
            f"sn: -\nuid: {uid}\nuserPassword: {password}"
            for name, uid in people.items()
        ]
        entries += [
            f"dn: cn={group},{GROUPS}\nobjectClass: groupOfNames"
            + "".join(f"\nmember: cn={name},{PEOPLE}" for name in members)
            for group, members in groups.items()
        ]
        run("slapadd", "-f", config, input="\n\n".join(entries) + "\n")
        command = ["slapd", "-d", "none", "-f", config, "-h", f"{self.url} {self.tls_url}"]
        super().__init__(command, tls_port, folder / "slapd.log")
