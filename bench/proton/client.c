#include "client.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <proton/codec.h>
#include <proton/sasl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

// Proton C leaves the encoding of transactions to the application.
enum { DECLARE = 0x31, DISCHARGE = 0x32, DECLARED = 0x33, IN_TRANSACTION = 0x34, VALUE = 0x77 };
enum { MOST_BYTES = 2 << 20, CLOSE_MILLIS = 15000 };

void fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
  exit(EXIT_FAILURE);
}

static int dial(const struct broker *broker) {
  struct addrinfo *found, wanted = {.ai_socktype = SOCK_STREAM};
  if (getaddrinfo(broker->host, broker->port, &wanted, &found)) {
    fail("%s:%s is no address", broker->host, broker->port);
  }
  int on = 1, descriptor = socket(found->ai_family, SOCK_STREAM, 0);
  if (descriptor < 0 || connect(descriptor, found->ai_addr, found->ai_addrlen) ||
      setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on)) {
    fail("cannot connect: %s", strerror(errno));
  }
  freeaddrinfo(found);
  return descriptor;
}

void client_open(struct client *client, const struct broker *broker) {
  *client = (struct client){.socket = dial(broker)};
  if (pn_connection_driver_init(&client->driver, NULL, NULL)) {
    fail("Proton has no memory");
  }
  pn_connection_t *connection = client->driver.connection;
  char name[32];
  snprintf(name, sizeof name, "proton.%d", client->socket);
  pn_connection_set_container(connection, name);
  pn_sasl_t *sasl = pn_sasl(client->driver.transport);
  pn_sasl_allowed_mechs(sasl, broker->user ? "PLAIN" : "ANONYMOUS");
  pn_sasl_set_allow_insecure_mechs(sasl, true);
  if (broker->user) {
    pn_connection_set_user(connection, broker->user);
    pn_connection_set_password(connection, broker->password);
  }
  pn_connection_open(connection);
  client->session = pn_session(connection);
  pn_session_open(client->session);
}

void client_close(struct client *client) {
  client->is_closing = true;
  pn_connection_close(client->driver.connection);
  for (int waits = 0; !pn_connection_driver_finished(&client->driver); waits++) {
    if (waits > CLOSE_MILLIS) {
      fail("the broker did not answer a close");
    }
    clients_pump(client, 1, 1);
  }
  pn_connection_driver_destroy(&client->driver);
  close(client->socket);
}

static pn_link_t *attach(pn_link_t *link, pn_terminus_t *far, const char *queue, bool presettled) {
  pn_terminus_set_address(far, queue);
  pn_link_set_snd_settle_mode(link, presettled ? PN_SND_SETTLED : PN_SND_UNSETTLED);
  pn_link_open(link);
  return link;
}

pn_link_t *client_producer(struct client *client, const char *queue, bool presettled) {
  char name[256];
  snprintf(name, sizeof name, "to %s", queue);
  pn_link_t *link = pn_sender(client->session, name);
  return attach(link, pn_link_target(link), queue, presettled);
}

pn_link_t *client_consumer(struct client *client, const char *queue, bool presettled) {
  pn_link_t *link = pn_receiver(client->session, queue);
  return attach(link, pn_link_source(link), queue, presettled);
}

static void open_list(pn_data_t *data, uint64_t descriptor) {
  pn_data_put_described(data);
  pn_data_enter(data);
  pn_data_put_ulong(data, descriptor);
  pn_data_put_list(data);
  pn_data_enter(data);
}

// Makes a delivery part of the client's transaction.
static void enlist(struct client *client, pn_delivery_t *delivery, bool accepts) {
  pn_data_t *state = pn_disposition_data(pn_delivery_local(delivery));
  pn_data_put_list(state);
  pn_data_enter(state);
  pn_data_put_binary(state, pn_bytes(client->unit_size, client->unit));
  if (accepts) {
    open_list(state, PN_ACCEPTED);
  }
  pn_delivery_update(delivery, IN_TRANSACTION);
}

void client_put(struct client *client, pn_link_t *producer, pn_bytes_t message) {
  client->sent++;
  pn_delivery_t *delivery =
      pn_delivery(producer, pn_dtag((const char *)&client->sent, sizeof client->sent));
  if (client->unit_size) {
    enlist(client, delivery, false);
  }
  pn_link_send(producer, message.start, message.size);
  pn_link_advance(producer);
  if (pn_link_snd_settle_mode(producer) == PN_SND_SETTLED) {
    pn_delivery_settle(delivery);
  } else {
    client->unconfirmed++;
  }
}

bool client_get(struct client *client, pn_link_t *consumer, pn_bytes_t *message) {
  static char buffer[MOST_BYTES];
  pn_delivery_t *delivery = pn_link_current(consumer);
  if (!delivery || pn_delivery_partial(delivery)) {
    return false;
  }
  ssize_t size = pn_link_recv(consumer, buffer, sizeof buffer);
  *message = pn_bytes(size < 0 ? 0 : (size_t)size, buffer);
  if (client->unit_size) {
    enlist(client, delivery, true);
  } else if (!pn_delivery_settled(delivery)) {
    pn_delivery_update(delivery, PN_ACCEPTED);
  }
  pn_delivery_settle(delivery);
  return true;
}

// Without a unit it asks for one. Not every broker takes the other sections of a `pn_message_t`.
static void control(struct client *client, size_t unit_size) {
  pn_data_t *body = pn_data(0);
  pn_data_put_described(body);
  pn_data_enter(body);
  pn_data_put_ulong(body, VALUE);
  open_list(body, unit_size ? DISCHARGE : DECLARE);
  if (unit_size) {
    pn_data_put_binary(body, pn_bytes(unit_size, client->unit));
    pn_data_put_bool(body, false);
  }
  char bytes[128];
  ssize_t size = pn_data_encode(body, bytes, sizeof bytes);
  if (size < 0) {
    fail("cannot encode a request to the coordinator");
  }
  pn_data_free(body);
  client_put(client, client->coordinator, pn_bytes((size_t)size, bytes));
}

void client_next_unit(struct client *client) {
  if (!client->coordinator) {
    client->coordinator = pn_sender(client->session, "coordinator");
    pn_terminus_set_type(pn_link_target(client->coordinator), PN_COORDINATOR);
    pn_link_open(client->coordinator);
  }
  size_t unit_size = client->unit_size;
  client->unit_size = 0;
  if (unit_size) {
    // Proton sends outcomes after transfers, so these must leave before the commit is queued.
    pn_connection_driver_write_buffer(&client->driver);
    control(client, unit_size);
  }
  control(client, 0);
}

static void take_answer(struct client *client, pn_delivery_t *delivery) {
  uint64_t state = pn_delivery_remote_state(delivery);
  if (state == DECLARED) {
    pn_data_t *fields = pn_disposition_data(pn_delivery_remote(delivery));
    pn_data_rewind(fields);
    pn_data_next(fields);
    pn_data_enter(fields);
    pn_data_next(fields);
    pn_bytes_t id = pn_data_get_binary(fields);
    if (!id.size || id.size > sizeof client->unit) {
      fail("a transaction's id has %zu bytes", id.size);
    }
    memcpy(client->unit, id.start, client->unit_size = id.size);
  } else if (state != PN_ACCEPTED && state != IN_TRANSACTION) {
    fail("a put or a commit was answered with the state %#lx", (unsigned long)state);
  }
  client->unconfirmed--;
  pn_delivery_settle(delivery);
}

static void check_end(struct client *client, pn_condition_t *condition) {
  if (!client->is_closing) {
    const char *cause = pn_condition_get_description(condition);
    fail("the broker ended a connection, session or link: %s", cause ? cause : "no cause given");
  }
}

static void handle_events(struct client *client) {
  for (pn_event_t *event; (event = pn_connection_driver_next_event(&client->driver));) {
    switch (pn_event_type(event)) {
    case PN_DELIVERY:
      if (pn_link_is_sender(pn_event_link(event)) &&
          pn_delivery_settled(pn_event_delivery(event))) {
        take_answer(client, pn_event_delivery(event));
      }
      break;
    case PN_LINK_REMOTE_CLOSE:
    case PN_LINK_REMOTE_DETACH:
      check_end(client, pn_link_remote_condition(pn_event_link(event)));
      break;
    case PN_SESSION_REMOTE_CLOSE:
      check_end(client, pn_session_remote_condition(client->session));
      break;
    case PN_CONNECTION_REMOTE_CLOSE:
      check_end(client, pn_connection_remote_condition(client->driver.connection));
      break;
    case PN_TRANSPORT_ERROR:
      check_end(client, pn_transport_condition(client->driver.transport));
      break;
    default:
      break;
    }
  }
}

// Says whether some is left.
static bool write_output(struct client *client) {
  for (pn_bytes_t out; (out = pn_connection_driver_write_buffer(&client->driver)).size;) {
    ssize_t size = send(client->socket, out.start, out.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size >= 0) {
      pn_connection_driver_write_done(&client->driver, (size_t)size);
    } else if (errno == EAGAIN) {
      return true;
    } else {
      pn_connection_driver_close(&client->driver);
    }
  }
  return false;
}

static void read_input(struct client *client) {
  for (pn_rwbytes_t room; (room = pn_connection_driver_read_buffer(&client->driver)).size;) {
    ssize_t size = recv(client->socket, room.start, room.size, MSG_DONTWAIT);
    if (size > 0) {
      pn_connection_driver_read_done(&client->driver, (size_t)size);
    } else if (size == 0 || errno != EAGAIN) {
      pn_connection_driver_read_close(&client->driver);
    }
    if (size < (ssize_t)room.size) {
      return;
    }
  }
}

void clients_pump(struct client *clients, size_t count, int wait_millis) {
  struct pollfd sockets[count];
  for (size_t i = 0; i < count; i++) {
    handle_events(&clients[i]);
    short events = POLLIN | (write_output(&clients[i]) ? POLLOUT : 0);
    sockets[i] = (struct pollfd){.fd = clients[i].socket, .events = events};
  }
  poll(sockets, count, wait_millis);
  for (size_t i = 0; i < count; i++) {
    if (sockets[i].revents & ~POLLOUT) {
      read_input(&clients[i]);
    }
    handle_events(&clients[i]);
  }
}
