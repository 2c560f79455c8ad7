#include "dispatch/identity.h"

#include "shim/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

Identity identity;

static Text variable(const char *name) {
    const char *value = getenv(name);
    return text_of(value ? value : "");
}

/* torchrun's id is "none" unless it was given one. */
static Text torchrun_id(Text value) {
    return text_equals(value, "none") ? text_of("") : value;
}

/* The pods of an Indexed Job are named JOB-INDEX, and Kubeflow's JOB-master-0 and JOB-worker-N. Any
 * other pod's name may be its own alone, and would split a job's ranks between the arms. */
static Text kubernetes_id(Text pod) {
    static const char *const roles[] = {"-master", "-worker", "-launcher"};
    const char *dash = memrchr(pod.start, '-', pod.length);
    if (!dash || !variable("KUBERNETES_SERVICE_HOST").length)
        return text_of("");
    Text job = {pod.start, (size_t)(dash - pod.start)};
    int64_t index;
    int64_t completion;
    if (!text_to_count((Text){dash + 1, pod.length - job.length - 1}, &index))
        return text_of("");
    if (text_to_count(variable("JOB_COMPLETION_INDEX"), &completion) && completion == index)
        return job;
    dash = memrchr(job.start, '-', job.length);
    Text role = {dash, dash ? (size_t)(job.start + job.length - dash) : 0};
    if (text_find(role, roles, COUNT_OF(roles)) < 0)
        return text_of("");
    return (Text){job.start, job.length - role.length};
}

static const struct {
    const char *variable;
    Text (*extract)(Text value);
} job_sources[] = {
    {"SLURM_JOB_ID", NULL},
    {"SLURM_JOBID", NULL},
    {"HOSTNAME", kubernetes_id},
    {"TORCHELASTIC_RUN_ID", torchrun_id},
};

/* The innermost launcher comes first: torchrun's ranks run inside one Slurm task. */
static const char *const rank_sources[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK",
                                           "SLURM_PROCID", "JOB_COMPLETION_INDEX"};

static void read_job(const char *given, Identity *read) {
    Text id = text_of(given);
    const char *source = "SHUNT_JOB_ID";
    for (int i = 0; !id.length && i < COUNT_OF(job_sources); i++) {
        source = job_sources[i].variable;
        id = job_sources[i].extract ? job_sources[i].extract(variable(source)) : variable(source);
    }
    TextBuffer job = TEXT_BUFFER(read->job);
    text_append(&job, "%.*s", TEXT_ARGS(id));
    read->job_source = id.length ? source : "";
}

void identity_read(const char *given_job_id, Identity *read) {
    *read = (Identity){.pid = getpid()};
    clock_gettime(CLOCK_REALTIME, &read->started);
    gethostname(read->host, sizeof read->host - 1);
    read_job(given_job_id, read);
    for (int i = 0; i < COUNT_OF(rank_sources); i++)
        if (text_to_count(variable(rank_sources[i]), &read->rank))
            return;
}
