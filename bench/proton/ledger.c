#include "ledger.h"

#include <proton/codec.h>
#include <stdlib.h>
#include <string.h>

#include "client.h"

enum { NUMBER_BYTES = sizeof(uint64_t), NUMBERS_AT_ONCE = 1 << 20 };

static void *resized(void *block, size_t size) {
  if (!(block = realloc(block, size))) {
    fail("there is no memory left");
  }
  return block;
}

void ledger_open(struct ledger *ledger, size_t size, bool durable) {
  *ledger = (struct ledger){.size = size, .outgoing = pn_message(), .incoming = pn_message()};
  ledger->body = resized(NULL, size);
  for (size_t i = 0; i < size; i++) {
    ledger->body[i] = (char)rand();
  }
  pn_message_set_durable(ledger->outgoing, durable);
  // So that bytes are sent as a data section.
  pn_message_set_inferred(ledger->outgoing, true);
}

void ledger_close(struct ledger *ledger) {
  pn_message_free(ledger->outgoing);
  pn_message_free(ledger->incoming);
  free(ledger->encoded.start);
  free(ledger->body);
  free(ledger->seen);
}

pn_bytes_t ledger_issue(struct ledger *ledger) {
  uint64_t number = ledger->issued++;
  if (number % NUMBERS_AT_ONCE == 0) {
    ledger->seen = resized(ledger->seen, number + NUMBERS_AT_ONCE);
  }
  ledger->seen[number] = false;
  memcpy(ledger->body, &number, NUMBER_BYTES);
  pn_data_t *body = pn_message_body(ledger->outgoing);
  pn_data_clear(body);
  pn_data_put_binary(body, pn_bytes(ledger->size, ledger->body));
  ssize_t size = pn_message_encode2(ledger->outgoing, &ledger->encoded);
  if (size < 0) {
    fail("cannot encode a message");
  }
  return pn_bytes((size_t)size, ledger->encoded.start);
}

void ledger_receive(struct ledger *ledger, pn_bytes_t message) {
  if (pn_message_decode(ledger->incoming, message.start, message.size)) {
    fail("cannot decode a message");
  }
  pn_data_t *data = pn_message_body(ledger->incoming);
  pn_data_rewind(data);
  pn_data_next(data);
  pn_bytes_t body = pn_data_get_binary(data);
  uint64_t number = UINT64_MAX;
  if (body.size == ledger->size &&
      !memcmp(body.start + NUMBER_BYTES, ledger->body + NUMBER_BYTES, body.size - NUMBER_BYTES)) {
    memcpy(&number, body.start, NUMBER_BYTES);
  }
  if (number >= ledger->issued) {
    fail("a message arrived that this run did not send, or that was altered");
  } else if (ledger->seen[number]) {
    fail("message %lu arrived twice", (unsigned long)number);
  }
  ledger->seen[number] = true;
  ledger->overtakes += number > ledger->received++;
}
