// Numbers every message, and checks that each arrives exactly once.

#ifndef LEDGER_H
#define LEDGER_H

#include <proton/message.h>
#include <stdbool.h>
#include <stdint.h>

struct ledger {
  uint64_t issued, received;
  // Those that came before an earlier one.
  uint64_t overtakes;
  size_t size;
  char *body;
  // A byte for each number.
  char *seen;
  pn_message_t *outgoing, *incoming;
  pn_rwbytes_t encoded;
};

void ledger_open(struct ledger *ledger, size_t size, bool durable);
void ledger_close(struct ledger *ledger);
// The next message to send. The bytes last until the next call.
pn_bytes_t ledger_issue(struct ledger *ledger);
void ledger_receive(struct ledger *ledger, pn_bytes_t message);

#endif
