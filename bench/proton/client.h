// A connection on Proton's connection driver. One thread polls them all.

#ifndef CLIENT_H
#define CLIENT_H

#include <proton/connection_driver.h>
#include <proton/engine.h>
#include <stdbool.h>
#include <stddef.h>

struct broker {
  const char *host, *port, *user, *password;
};

struct client {
  pn_connection_driver_t driver;
  int socket;
  pn_session_t *session;
  pn_link_t *coordinator;
  // The transaction that its puts and gets are part of. It has none while the size is 0.
  char unit[64];
  size_t unit_size;
  // What it has sent, and how much of that the broker has yet to confirm.
  unsigned long sent, unconfirmed;
  bool is_closing;
};

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

void client_open(struct client *client, const struct broker *broker);
// Waits until the broker has closed too.
void client_close(struct client *client);
pn_link_t *client_producer(struct client *client, const char *queue, bool presettled);
// It has no credit yet.
pn_link_t *client_consumer(struct client *client, const char *queue, bool presettled);

void client_put(struct client *client, pn_link_t *producer, pn_bytes_t message);
// Accepts the next delivery, if all of it has come. The bytes last until the next call.
bool client_get(struct client *client, pn_link_t *consumer, pn_bytes_t *message);
// Commits its transaction, if it has one, and declares the next without waiting.
void client_next_unit(struct client *client);

// Writes what they have, then reads what comes within that time.
void clients_pump(struct client *clients, size_t count, int wait_millis);

#endif
