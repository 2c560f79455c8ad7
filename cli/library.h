#pragma once

/* The absolute path of libshunt.so, to be freed, or NULL after an error message. */
char *library_find(void);
