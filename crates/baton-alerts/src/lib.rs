//! Alert rules on a queue manager's figures, and their way out by webhook, e-mail and SNMP.
