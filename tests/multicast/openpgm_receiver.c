/* Receives with OpenPGM. Each message goes to a file as a line of hex, and is then announced.
 *
 * Usage: openpgm_receiver 'INTERFACE;GROUP' PORT FILE
 */

#include <pgm/pgm.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pgm_sock_t *sock;
static pgm_error_t *error;

static void require(bool succeeded, const char *step) {
    if (!succeeded) {
        printf("%s failed: %s\n", step, error ? error->message : "no cause given");
        exit(1);
    }
}

static void set(int option, int value) {
    require(pgm_setsockopt(sock, IPPROTO_PGM, option, &value, sizeof value), "an option");
}

static void join(const char *network, int port) {
    struct pgm_addrinfo_t *found;
    require(pgm_getaddrinfo(network, NULL, &found, &error), "finding the interface");
    require(pgm_socket(&sock, AF_INET, SOCK_SEQPACKET, IPPROTO_UDP, &error), "making a socket");
    set(PGM_UDP_ENCAP_UCAST_PORT, port);
    set(PGM_UDP_ENCAP_MCAST_PORT, port);
    set(PGM_RECV_ONLY, 1);
    set(PGM_MTU, 1500);
    set(PGM_RXW_SQNS, 4096);
    set(PGM_PEER_EXPIRY, pgm_secs(60));
    set(PGM_SPMR_EXPIRY, pgm_msecs(20));
    set(PGM_NAK_BO_IVL, pgm_msecs(20));
    set(PGM_NAK_RPT_IVL, pgm_msecs(100));
    set(PGM_NAK_RDATA_IVL, pgm_msecs(100));
    set(PGM_NAK_DATA_RETRIES, 200);
    set(PGM_NAK_NCF_RETRIES, 200);

    struct pgm_group_source_req *group = &found->ai_recv_addrs[0];
    struct pgm_interface_req_t interface = {.ir_interface = group->gsr_interface};
    struct pgm_sockaddr_t self = {.sa_port = port};
    require(pgm_gsi_create_from_string(&self.sa_addr.gsi, "receiver", -1), "naming itself");
    require(pgm_bind3(sock, &self, sizeof self, &interface, sizeof interface, &interface,
                      sizeof interface, &error),
            "binding");
    require(pgm_setsockopt(sock, IPPROTO_PGM, PGM_JOIN_GROUP, group, sizeof(struct group_req)) &&
                pgm_setsockopt(sock, IPPROTO_PGM, PGM_SEND_GROUP, group, sizeof(struct group_req)),
            "joining");
    set(PGM_MULTICAST_HOPS, 1);
    /* A call that blocks sends no NAKs while it waits. */
    set(PGM_NOBLOCK, 1);
    require(pgm_connect(sock, &error), "connecting");
}

int main(int count, char **arguments) {
    static unsigned char message[65536];
    setlinebuf(stdout);
    require(count == 4, "reading the arguments");
    FILE *file = fopen(arguments[3], "w");
    require(file, "opening the file");
    pgm_min_log_level = PGM_LOG_LEVEL_FATAL;
    require(pgm_init(&error), "starting");
    join(arguments[1], atoi(arguments[2]));
    puts("joined");
    for (;;) {
        size_t length;
        int status = pgm_recv(sock, message, sizeof message, 0, &length, &error);
        require(status != PGM_IO_STATUS_ERROR && status != PGM_IO_STATUS_RESET, "receiving");
        if (status == PGM_IO_STATUS_NORMAL) {
            for (size_t at = 0; at < length; at++) {
                fprintf(file, "%02x", message[at]);
            }
            require(fputc('\n', file) != EOF && fflush(file) == 0, "writing");
            puts("message");
        } else {
            usleep(1000);
        }
    }
}
