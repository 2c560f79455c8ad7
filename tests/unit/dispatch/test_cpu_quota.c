/* The CPU quota, read from trees of files like those that Kubernetes, Docker and Slurm leave. */
#include "shim/cpu_quota.h"
#include "shim/files.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char root[] = "/tmp/shunt-quota-XXXXXX";

static void put(const char *folder, const char *name, const char *text) {
    char path[256];
    int length = snprintf(path, sizeof path, "%s/%s", root, folder);
    assert_true(files_make_directories(path));
    snprintf(path + length, sizeof path - (size_t)length, "/%s", name);
    assert_true(files_replace(path, text, strlen(text)));
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void the_tightest_group_sets_the_quota(void **state) {
    (void)state;
    assert_non_null(mkdtemp(root));
    assert_true(isinf(cpu_quota(root)));
    put("proc/self", "cgroup", "4:memory:/other\n0::/pod/job\n");
    put("sys/fs/cgroup/pod/job", "cpu.max", "max 100000\n");
    put("sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "-1\n");
    put("sys/fs/cgroup/cpu", "cpu.cfs_period_us", "100000\n");
    assert_true(isinf(cpu_quota(root)));
    put("sys/fs/cgroup", "cpu.max", "800000 100000\n");
    assert_true(cpu_quota(root) == 8);
    put("sys/fs/cgroup/pod", "cpu.max", "75000 50000\n");
    assert_true(cpu_quota(root) == 1.5);
    put("sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "50000\n");
    assert_true(cpu_quota(root) == 0.5);
    assert_int_equal(nftw(root, remove_file, 8, FTW_DEPTH), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_tightest_group_sets_the_quota)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
