#pragma once

/* Starts a detached thread that takes none of the job's signals. Returns 0 or an errno. */
int thread_start(void *(*run)(void *), void *argument);
