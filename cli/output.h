/* Printing results, in which names from jobs and files must stay text. */
#pragma once

#include "shim/json.h"

#include <stdio.h>

void output_json(json_object *document);

/* Control characters and bytes that are not UTF-8 come out as '?'. */
void output_text(FILE *out, const char *text);

void output_html(FILE *out, const char *text);

typedef struct {
    char text[32];
} Figure;

Figure output_count(int64_t count);         /* A count reads like "1,234,567". */
Figure output_duration(double nanoseconds); /* A duration reads like "12.3 ms". */
Figure output_bytes(double bytes);          /* A size reads like "4.56 GB". */
