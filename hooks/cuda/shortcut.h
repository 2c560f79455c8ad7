/* Without a launcher, and while the GPU waits for the host, Shunt only counts most launches and
 * forwards them. All its time is then lost to the job, and most of it to cold caches. So a thread
 * keeps what it needs for such a launch in one line of a small table. */
#pragma once

#include "hooks/cuda/launch_site.h"

/* Call this when a launch has been forwarded unread for lack of a backlog. Later launches of its
 * kernel may take the shortcut while the policy, the context and the spare core stay as they are.
 */
void shortcut_open(const LaunchSite *site, const Launch *launch, Policy policy);

/* No launch of this thread takes it until it is opened again. */
void shortcut_close(void);

typedef enum {
    SHORTCUT_CLOSED, /* The launch must take the whole path. */
    SHORTCUT_LAUNCHED,
    SHORTCUT_FORWARD /* It is counted and in order, and the hook is to forward it. */
} ShortcutOutcome;

ShortcutOutcome shortcut_take(const Launch *launch);
