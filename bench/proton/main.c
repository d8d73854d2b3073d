// Scenarios A, B, C, E1 and T on Qpid Proton C, with the loads and checks of `baton bench`.
// `foreign.py` says what it reads and writes.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "client.h"
#include "ledger.h"

enum { MOST_PAIRS = 4, PREFETCH = 1024, MAX_GAP = 4096, CIRCULATING = 1024, TOKEN_BYTES = 8 };
enum { MOST_WORKERS = 3, WORKER_PREFETCH = 32, WAIT_MILLIS = 5, MOST_SIZE = 1 << 20 };
static const double PATIENCE_SECONDS = 15, SILENCE_SECONDS = 0.1;
// RabbitMQ's quorum queues redeliver what was acknowledged just before a close.
static const double ACKNOWLEDGEMENT_GRACE_SECONDS = 0.2;

struct run {
  struct broker broker;
  const char *work_queue, *token_queue;
  double warmup, duration;
  struct ledger work, tokens;
  // Puts or commits. Pre-settled puts count when sent.
  uint64_t confirmed;
  double began, opened, closed, moved_at;
  uint64_t before, after, moves;
};

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double mark(const struct run *run, const char *event, uint64_t *completed) {
  puts(event);
  *completed = run->confirmed < run->work.received ? run->confirmed : run->work.received;
  return now();
}

// Does a round of I/O, and keeps the time once the run has begun.
static void turn(struct run *run, struct client *clients, size_t count) {
  clients_pump(clients, count, WAIT_MILLIS);
  double time = now();
  if (run->began && !run->opened && time >= run->began + run->warmup) {
    run->opened = mark(run, "window opens", &run->before);
  } else if (run->opened && !run->closed && time >= run->opened + run->duration) {
    run->closed = mark(run, "window closes", &run->after);
  }
  if (run->moves != run->work.issued + run->work.received) {
    run->moves = run->work.issued + run->work.received;
    run->moved_at = time;
  } else if (time > run->moved_at + PATIENCE_SECONDS) {
    fail("messages were lost or the broker stalled");
  }
}

static void top_up(pn_link_t *consumer, int prefetch) {
  if (pn_link_credit(consumer) <= prefetch / 2) {
    pn_link_flow(consumer, prefetch - pn_link_credit(consumer));
  }
}

static bool take(struct client *client, pn_link_t *consumer, struct ledger *ledger) {
  pn_bytes_t message;
  if (!client_get(client, consumer, &message)) {
    return false;
  }
  ledger_receive(ledger, message);
  return true;
}

static void take_all(struct client *client, pn_link_t *consumer, struct ledger *ledger) {
  while (take(client, consumer, ledger)) {
  }
  top_up(consumer, PREFETCH);
}

// Takes what the ledger says is left on a queue, and checks that there is nothing more.
static void sweep(struct run *run, const char *queue, struct ledger *ledger) {
  struct client client;
  client_open(&client, &run->broker);
  pn_link_t *consumer = client_consumer(&client, queue, false);
  for (double busy_at = now(); now() < busy_at + SILENCE_SECONDS; turn(run, &client, 1)) {
    if (ledger->received < ledger->issued || !(pn_link_state(consumer) & PN_REMOTE_ACTIVE)) {
      busy_at = now();
    }
    take_all(&client, consumer, ledger);
  }
  client_close(&client);
}

// With no limit on what is in flight, messages are pre-settled and the gap is limited instead.
static void stream(struct run *run, size_t pairs, unsigned long in_flight) {
  struct client clients[2 * MOST_PAIRS];
  pn_link_t *links[2 * MOST_PAIRS];
  struct ledger *work = &run->work;
  for (size_t i = 0; i < 2 * pairs; i++) {
    client_open(&clients[i], &run->broker);
    links[i] = i < pairs ? client_producer(&clients[i], run->work_queue, !in_flight)
                         : client_consumer(&clients[i], run->work_queue, !in_flight);
  }
  run->began = now();
  while (!run->closed || work->received < work->issued || run->confirmed < work->issued) {
    run->confirmed = 0;
    for (size_t i = 0; i < pairs; i++) {
      take_all(&clients[pairs + i], links[pairs + i], work);
      while (!run->closed && pn_link_credit(links[i]) > 0 &&
             (in_flight ? clients[i].unconfirmed < in_flight
                        : work->issued - work->received < MAX_GAP)) {
        client_put(&clients[i], links[i], ledger_issue(work));
      }
      run->confirmed += clients[i].sent - clients[i].unconfirmed;
    }
    turn(run, clients, 2 * pairs);
  }
  for (double end = now() + ACKNOWLEDGEMENT_GRACE_SECONDS; now() < end;) {
    turn(run, clients, 2 * pairs);
  }
  for (size_t i = 0; i < 2 * pairs; i++) {
    client_close(&clients[i]);
  }
  sweep(run, run->work_queue, work);
}

static void preload(struct run *run, const char *queue, struct ledger *ledger, int count) {
  struct client client;
  client_open(&client, &run->broker);
  pn_link_t *producer = client_producer(&client, queue, false);
  while (count--) {
    client_put(&client, producer, ledger_issue(ledger));
  }
  while (client.unconfirmed) {
    turn(run, &client, 1);
  }
  client_close(&client);
}

// A queue that a worker gets from and puts back to.
struct ring {
  pn_link_t *input, *output;
  struct ledger *ledger;
  int prefetch;
};

struct worker {
  // The token's comes first, if there is one.
  struct ring rings[2];
  size_t ring_count, next;
  bool is_committing;
};

static void add_ring(struct worker *worker, struct client *client, const char *queue,
                     struct ledger *ledger, int prefetch) {
  pn_link_t *input = client_consumer(client, queue, false);
  pn_link_t *output = client_producer(client, queue, false);
  worker->rings[worker->ring_count++] = (struct ring){input, output, ledger, prefetch};
}

// Goes as far as it can without waiting. Says whether there is more to do.
static bool advance(struct run *run, struct worker *worker, struct client *client) {
  if (worker->is_committing) {
    if (client->unconfirmed) {
      return true;
    } else if (worker->next) {
      run->confirmed++;
      worker->next = 0;
    }
    if (run->closed) {
      return false;
    }
    worker->is_committing = false;
  }
  for (; worker->next < worker->ring_count; worker->next++) {
    struct ring *ring = &worker->rings[worker->next];
    top_up(ring->input, ring->prefetch ? ring->prefetch : 1);
    // A put that waited for credit would be overtaken by the commit.
    if (pn_link_credit(ring->output) <= 0 || !take(client, ring->input, ring->ledger)) {
      return true;
    }
    client_put(client, ring->output, ledger_issue(ring->ledger));
  }
  client_next_unit(client);
  return worker->is_committing = true;
}

static void units(struct run *run, size_t count, bool has_token) {
  struct client clients[MOST_WORKERS];
  struct worker workers[MOST_WORKERS];
  preload(run, run->work_queue, &run->work, CIRCULATING);
  if (has_token) {
    preload(run, run->token_queue, &run->tokens, 1);
  }
  for (size_t i = 0; i < count; i++) {
    client_open(&clients[i], &run->broker);
    workers[i] = (struct worker){.is_committing = true};
    if (has_token) {
      add_ring(&workers[i], &clients[i], run->token_queue, &run->tokens, 0);
    }
    int prefetch = has_token ? 0 : WORKER_PREFETCH;
    add_ring(&workers[i], &clients[i], run->work_queue, &run->work, prefetch);
    client_next_unit(&clients[i]);
  }
  run->began = now();
  for (bool is_working = true; is_working; turn(run, clients, count)) {
    is_working = false;
    for (size_t i = 0; i < count; i++) {
      is_working |= advance(run, &workers[i], &clients[i]);
    }
  }
  for (size_t i = 0; i < count; i++) {
    client_close(&clients[i]);
  }
  sweep(run, run->work_queue, &run->work);
  if (has_token) {
    sweep(run, run->token_queue, &run->tokens);
  }
}

static void measure(const char *scenario, struct run *run, size_t size) {
  ledger_open(&run->work, size, strcmp(scenario, "C"));
  ledger_open(&run->tokens, TOKEN_BYTES, true);
  if (!strcmp(scenario, "A")) {
    stream(run, 1, 1);
  } else if (!strcmp(scenario, "B")) {
    stream(run, MOST_PAIRS, 256);
  } else if (!strcmp(scenario, "C")) {
    stream(run, 1, 0);
  } else if (!strcmp(scenario, "E1")) {
    units(run, 1, false);
  } else if (!strcmp(scenario, "T")) {
    units(run, MOST_WORKERS, true);
  } else {
    fail("there is no scenario %s", scenario);
  }
  printf("[{\"messages\": %lu, \"seconds\": %f, \"checked\": %lu, \"overtakes\": %lu}]\n",
         (unsigned long)(run->after - run->before), run->closed - run->opened,
         (unsigned long)run->work.received,
         (unsigned long)(strcmp(scenario, "T") ? 0 : run->work.overtakes));
  ledger_close(&run->work);
  ledger_close(&run->tokens);
}

int main(void) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (char line[1024]; fgets(line, sizeof line, stdin);) {
    char scenario[8], work[128], token[128], host[64], port[8], user[64], password[64];
    size_t size = 0;
    struct run run = {{host, port, NULL, password}, work, token, .moved_at = now()};
    int fields = sscanf(line, "%7s %127s %127s %zu %lf %lf %63s %7s %63s %63s", scenario, work,
                        token, &size, &run.warmup, &run.duration, host, port, user, password);
    if ((fields != 8 && fields != 10) || size < TOKEN_BYTES || size > MOST_SIZE) {
      fail("this is no job: %s", line);
    }
    run.broker.user = fields == 10 ? user : NULL;
    measure(scenario, &run, size);
  }
  return EXIT_SUCCESS;
}
