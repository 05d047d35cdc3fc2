/* Plants a chain from each kind of root, prints their targets, and then echoes its input. The chain
 * from `decoy` leads to the first target only with the argument "decoy"; "busy" has signals fly
 * meanwhile, and "large" gives it much memory to read. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

typedef struct Node {
    long filler[3];
    struct Node *next;
    long payload;
} Node;

struct {
    long filler;
    Node *volatile first;
} world;
Node *volatile decoy;
static _Thread_local Node *volatile own;
static Node *volatile handed;
static volatile long sent, received;
char *volatile ballast;

/* Its nodes lie too far apart for an offset to lead from one to another. */
static Node *chain(const char *name, int length) {
    Node *first = NULL;
    for (int i = 0; i < length; i++) {
        Node *node = calloc(1, 8192);
        node->next = first;
        first = node;
        if (!i)
            printf("%s %p\n", name, (void *)&node->payload);
    }
    return first;
}

static void *keep_on_stack(void *unused) {
    Node *volatile kept = handed;
    for (handed = NULL; kept;)
        pause();
    return unused;
}

static void *keep_in_register(void *unused) {
#ifdef __x86_64__
    __asm__ volatile("mov %0, %%r12\n movq $0, %0\n 1: mov $34, %%eax\n syscall\n jmp 1b"
                     : "+m"(handed)
                     :
                     : "r12", "rax", "rcx", "r11");
#endif
    handed = NULL;
    return unused;
}

static void count(int signal) {
    (void)signal;
    received++;
}

static void *send_signals(void *unused) {
    for (signal(SIGUSR1, count);; sent++)
        raise(SIGUSR1);
    return unused;
}

static void start(void *(*work)(void *), Node *given) {
    pthread_t thread;
    handed = given;
    pthread_create(&thread, NULL, work, NULL);
    while (handed)
        usleep(100);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    world.first = chain("global", 4);
    decoy = strcmp(mode, "decoy") == 0 ? world.first->next : NULL;
    Node *volatile local = chain("local", 2);
    own = chain("own", 2);
    start(keep_on_stack, chain("stack", 2));
    start(keep_in_register, chain("register", 2));
    if (strcmp(mode, "busy") == 0)
        start(send_signals, NULL);
    if (strcmp(mode, "large") == 0)
        ballast = memset(malloc(1 << 29), 1, 1 << 29);
    if (strcmp(mode, "private") == 0)
        prctl(PR_SET_DUMPABLE, 0);
    puts("ready");
    for (char line[64]; fflush(stdout) == 0 && fgets(line, sizeof line, stdin);) {
        long before = sent;
        printf("%s %s", received >= before ? "whole" : "signals were lost", line);
    }
    if (strcmp(mode, "crash") == 0)
        abort();
    return !local;
}
