/* A process of known cost: load CPU_MILLISECONDS MEBIBYTES [FILE]
 * With FILE, it creates that file once the memory is in use, and waits for its removal. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv) {
    size_t bytes = (size_t)atol(argv[2]) << 20;
    volatile char *memory = malloc(bytes + 1);
    for (size_t at = 0; at < bytes; at += 4096) memory[at] = 1;
    while (clock() < atol(argv[1]) * (CLOCKS_PER_SEC / 1000)) {}
    if (argc > 3) {
        fclose(fopen(argv[3], "w"));
        while (access(argv[3], F_OK) == 0) usleep(10000);
    }
    return 0;
}
