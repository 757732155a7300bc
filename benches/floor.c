/* The least that a host scrape can cost: reading the kernel's files, with nothing parsed or sent.
 * Prints the CPU seconds of one pass. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

static const char *paths[] = {
    "/proc/stat",        "/proc/meminfo",         "/proc/loadavg",     "/proc/vmstat",
    "/proc/pressure/cpu", "/proc/pressure/memory", "/proc/pressure/io", "/proc/net/dev",
    "/proc/diskstats",   "/proc/self/mountinfo",  "/proc/net/netstat", "/proc/net/snmp",
    "/proc/net/snmp6",   "/proc/net/sockstat",    "/proc/net/sockstat6", "/proc/net/softnet_stat",
    "/proc/net/udp",     "/proc/net/udp6",        "/proc/net/arp",     "/proc/schedstat",
};
enum { FILES = sizeof paths / sizeof *paths, PASSES = 5000 };

int main(void) {
    static char buffer[1 << 20];
    int files[FILES];
    struct statvfs space;
    struct utsname name;
    for (int i = 0; i < FILES; i++) files[i] = open(paths[i], O_RDONLY);
    clock_t start = clock();
    for (int pass = 0; pass < PASSES; pass++) {
        for (int i = 0; i < FILES; i++)
            for (long at = 0, got; (got = pread(files[i], buffer, sizeof buffer, at)) > 0;) at += got;
        statvfs("/", &space);
        uname(&name);
    }
    printf("%.9f\n", (double)(clock() - start) / CLOCKS_PER_SEC / PASSES);
}
