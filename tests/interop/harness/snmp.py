"""The secrets of the SNMP tests, and how they run Net-SNMP's tools."""

import os

from harness.broker import REPOSITORY

MIB = REPOSITORY / "deploy/snmp/BATON-MIB.txt"
BY_OUR_MIB = ["-M", MIB.parent, "-m", "BATON-MIB"]
SECRETS = {"community": "c0mmunity", "auth": "auth-s3cret", "privacy": "privacy-s3cret"}
PASSWORDS = 'auth_password_file = "auth", privacy_password_file = "privacy"'
ENGINE_ID = "80001f8804514d31"


def isolated(folder):
    """Net-SNMP's tools then neither read the machine's settings nor write its state."""
    home = str(folder / "net-snmp")
    return {"PATH": os.environ["PATH"], "SNMPCONFPATH": home, "SNMP_PERSISTENT_DIR": home}
