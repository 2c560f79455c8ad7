#include "dispatch/check/probation.h"

#include "dispatch/notes.h"
#include "shim/clock.h"

#include <pthread.h>
#include <stdlib.h>

/* The first VERDICT_WORDS of probation_words are a ring. A trial's word there becomes its ticket
 * plus its verdict, so a smaller value means that the verdict has not arrived. Each later word is a
 * flag for one variant or kernel, which the device sets when that passes or is convicted. */
enum {
    VERDICT_WORDS = 2048,
    TICKET_STEP = 8,
    POLL_NS = 20000
};

_Static_assert((int)VERDICT_NO_EVIDENCE < (int)TICKET_STEP, "a verdict stays within its ticket");

typedef struct Variant {
    struct Variant *next;
    uint8_t number;
    bool was_rehearsed;
    int passed_word;
    uint32_t first_ticket, last_ticket;
    uint64_t calls, trials, next_trial;
} Variant;

_Alignas(4096) _Atomic uint32_t probation_words[PROBATION_WORDS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Probation *kernels;
static int words_used = VERDICT_WORDS;
static uint32_t last_ticket;
static _Atomic uint32_t overdue_ticket;

static int verdict_word(uint32_t ticket) {
    return (int)(ticket / TICKET_STEP % VERDICT_WORDS);
}

static bool is_pending(uint32_t ticket) {
    return ticket && probation_words[verdict_word(ticket)] < ticket;
}

/* While an earlier verdict is overdue the device is held up, so waiting again would be in vain. */
static void await_verdict(uint32_t ticket) {
    if (!is_pending(ticket) || is_pending(overdue_ticket))
        return;
    int64_t deadline = clock_now_ns() + PROBATION_WAIT_MS * (NS_PER_SECOND / 1000);
    while (is_pending(ticket) && clock_now_ns() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    if (is_pending(ticket))
        overdue_ticket = ticket;
}

Probation *probation_of(const void *kernel, const char *family) {
    pthread_mutex_lock(&lock);
    Probation *probation = kernels;
    while (probation && probation->kernel != kernel)
        probation = probation->next;
    if (!probation && (probation = malloc(sizeof *probation))) {
        *probation = (Probation){.next = kernels, .kernel = kernel, .family = family};
        kernels = probation;
    }
    pthread_mutex_unlock(&lock);
    return probation;
}

static Variant *find_variant(const Applicant *applicant) {
    Probation *probation = applicant->probation;
    Variant *variant = probation->variants;
    while (variant && variant->number != applicant->variant)
        variant = variant->next;
    if (variant || words_used + 2 > PROBATION_WORDS || !(variant = malloc(sizeof *variant)))
        return variant;
    if (!probation->variants)
        probation->convicted_word = words_used++;
    *variant = (Variant){probation->variants, applicant->variant, .passed_word = words_used++};
    return probation->variants = variant;
}

static bool is_convicted(Probation *probation) {
    if (probation->convicted || !probation->variants || !probation_words[probation->convicted_word])
        return probation->convicted;
    for (int variant = 0; variant < PROBATION_VARIANTS; variant++)
        probation->over[variant] = false;
    notes_add("a %s kernel gave another result than Shunt's substitute, so it is forwarded from "
              "now on. The job kept the kernel's own result. The op: %s",
              probation->family, probation->line);
    probation->convicted = true;
    return true;
}

/* A trial that is still under way can convict the kernel, so probation lasts until none is. */
static Decline standing(Probation *probation, const Variant *variant, bool *pending) {
    *pending = is_pending(variant->last_ticket);
    if (is_convicted(probation))
        return DECLINE_DISAGREED;
    if (!probation_words[variant->passed_word])
        return DECLINE_PROBATION;
    probation->over[variant->number] = !*pending;
    return DECLINE_NONE;
}

/* Where forwarding changes nothing for the job, trials can come ever more rarely. */
static bool rare_trial_is_due(Variant *variant, bool pending) {
    if (variant->calls++ < variant->next_trial || pending)
        return false;
    variant->next_trial = variant->calls + variant->calls / 2;
    return true;
}

/* Where forwarding rounds otherwise, the first call with real data must round as later ones will.
 * Any call may be that one, so all are tried, up to a limit. Past the limit, trials go on while a
 * verdict is pending, because only the device knows by then whether the variant has passed. */
static bool rounding_trial_is_due(const Variant *variant, bool pending) {
    return variant->trials < PROBATION_MOST_TRIALS || pending;
}

static Decline admit(const Applicant *applicant, Variant *variant, Trial *trial) {
    Probation *probation = applicant->probation;
    bool pending;
    Decline decline = standing(probation, variant, &pending);
    if (decline != DECLINE_PROBATION)
        return decline;
    if (!applicant->allows_rare_trials && !rounding_trial_is_due(variant, pending))
        return DECLINE_NO_EVIDENCE;
    if (applicant->is_capturing)
        return DECLINE_CAPTURING;
    if (applicant->is_too_large ||
        (applicant->allows_rare_trials && !rare_trial_is_due(variant, pending)))
        return DECLINE_PROBATION;

    variant->last_ticket = last_ticket += TICKET_STEP;
    if (variant->trials++ == 0)
        variant->first_ticket = last_ticket;
    *trial = (Trial){last_ticket, verdict_word(last_ticket), variant->passed_word,
                     probation->convicted_word,
                     applicant->allows_rare_trials || variant->trials <= PROBATION_MOST_TRIALS};
    TextBuffer line = TEXT_BUFFER(probation->line);
    op_print(applicant->op, &line);
    return DECLINE_NONE;
}

/* A call that cannot be tried waits for the latest trial, so that its bits do not depend on when
 * the host hears of that. Any other call waits only for the variant's first trial. */
static Variant *lock_after_waiting(const Applicant *applicant) {
    pthread_mutex_lock(&lock);
    Variant *variant = find_variant(applicant);
    bool cannot_be_tried = applicant->is_capturing || applicant->is_too_large;
    uint32_t ticket = !variant ? 0 : cannot_be_tried ? variant->last_ticket : variant->first_ticket;
    if (is_pending(ticket) && !applicant->never_waits) {
        pthread_mutex_unlock(&lock);
        await_verdict(ticket);
        pthread_mutex_lock(&lock);
    }
    return variant;
}

Decline probation_admit(const Applicant *applicant, Trial *trial) {
    *trial = (Trial){0};
    Variant *variant = lock_after_waiting(applicant);
    Decline decline = variant ? admit(applicant, variant, trial) : DECLINE_NO_MEMORY;
    pthread_mutex_unlock(&lock);
    return decline;
}

bool probation_grant_rehearsal(Probation *probation, uint8_t number) {
    pthread_mutex_lock(&lock);
    Variant *variant = find_variant(&(Applicant){probation, number});
    uint32_t ticket = variant && !variant->was_rehearsed ? variant->last_ticket : 0;
    bool is_granted =
        ticket && probation_words[verdict_word(ticket)] == ticket + VERDICT_NO_EVIDENCE;
    if (is_granted) {
        variant->was_rehearsed = true;
        variant->next_trial = 0;
    }
    pthread_mutex_unlock(&lock);
    return is_granted;
}

void probation_abandon(const Trial *trial, bool differs) {
    if (differs)
        probation_words[trial->convicted_word] = 1;
    probation_words[trial->verdict_word] = trial->ticket + VERDICT_ABANDONED;
}

Decline probation_outcome(const Applicant *applicant) {
    bool pending;
    const Variant *variant = lock_after_waiting(applicant);
    Decline decline =
        variant ? standing(applicant->probation, variant, &pending) : DECLINE_NO_MEMORY;
    pthread_mutex_unlock(&lock);
    return decline;
}

bool probation_review(Probation *probation, uint8_t variant) {
    probation_outcome(&(Applicant){probation, variant, .never_waits = true});
    return probation_is_over(probation, variant);
}

void probation_collect(void) {
    pthread_mutex_lock(&lock);
    for (Probation *probation = kernels; probation; probation = probation->next)
        is_convicted(probation);
    pthread_mutex_unlock(&lock);
}
