"""An MIT Kerberos realm, with every file in one folder and no use of DNS."""

import os

from harness.daemons import Daemon, free_ports, run

REALM = "BATON.TEST"

CONFIG = """\
[libdefaults]
default_realm = {realm}
dns_canonicalize_hostname = false
dns_lookup_kdc = false
dns_lookup_realm = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1

[realms]
{realm} = {{
  kdc = 127.0.0.1:{port}
  kdc_listen = 127.0.0.1:{port}
  kdc_tcp_listen = 127.0.0.1:{port}
  database_name = {folder}/principals
  key_stash_file = {folder}/stash
}}

[logging]
kdc = STDERR
"""


class Kdc(Daemon):
    def __init__(self, folder, password, users):
        [port] = free_ports(1)
        self.password = password
        self.config = folder / "krb5.conf"
        self.config.write_text(CONFIG.format(realm=REALM, port=port, folder=folder))
        self.tickets = folder / "tickets"
        self.keytab = folder / "broker.keytab"
        self.variables = {
            "KRB5_CONFIG": str(self.config),
            "KRB5_KDC_PROFILE": str(self.config),
            "KRB5CCNAME": str(self.tickets),
            "KRB5_KTNAME": str(self.keytab),
            "KRB5RCACHEDIR": str(folder),
        }
        super().__init__(["krb5kdc", "-n"], port, folder / "kdc.log", os.environ | self.variables)

        run("kdb5_util", "create", "-s", "-P", password, env=self.env)
        self.administer(
            *(f"addprinc -pw {password} {user}" for user in users),
            "addprinc -randkey amqp/localhost",
            "addprinc -randkey other/localhost",
            f"ktadd -k {self.keytab} amqp/localhost other/localhost",
        )

    def administer(self, *commands):
        run("kadmin.local", input="\n".join(commands) + "\n", env=self.env)

    def kinit(self, user):
        run("kinit", user, input=self.password, env=self.env)
